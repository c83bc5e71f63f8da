# For a trial: blocks nothing, and logs what `school` would have blocked.
extends: school
log_only: true

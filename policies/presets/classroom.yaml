# Classroom and office suites, where the content is the users' own work. Their publishing hosts are left out.
skip_scanning:
  - classroom.google.com
  - calendar.google.com
  - meet.google.com
  - mail.google.com
  - docs.google.com
  - teams.microsoft.com
  - teams.cloud.microsoft
  - outlook.office.com
  - outlook.office365.com
  - officeapps.live.com
  - instructure.com
  - schoology.com
  - loilonote.app
  - classi.jp
  - app.slack.com

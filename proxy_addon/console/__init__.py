"""The web console for auditors."""

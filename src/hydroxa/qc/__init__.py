"""Quality-control metrics and flags."""

"""Running a programme: its rules, its wording, its figures and its exports."""

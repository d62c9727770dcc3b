"""Screenings as a spreadsheet, as training data and as FHIR. Each is written as it is sent."""

"""The paper on diabetic fundus image recuperation."""

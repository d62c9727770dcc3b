"""What people and programs call: the web service, the command line and the local stack."""

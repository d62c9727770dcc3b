"""The Celery worker: the one task that runs any stage, and the watchdog beside it."""

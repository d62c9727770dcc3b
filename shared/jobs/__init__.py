"""The life of a job, in the database: joining the backlog, being leased to a worker, and ending."""

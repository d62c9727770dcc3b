"""The SQL database: its connection, its migrations, and one module of tables for each domain."""

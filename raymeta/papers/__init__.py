"""The five papers' jobs, and the report over the studies of one."""

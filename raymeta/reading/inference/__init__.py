"""What a table implies but does not say: its outcome, patients, leaks and transform."""

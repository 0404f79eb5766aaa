"""Child processes, folders and shared memory that cannot outlive this process, even if it is killed."""

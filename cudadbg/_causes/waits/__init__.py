"""Each kind of wait: what it is for, who could end it, and what to say if nobody can."""

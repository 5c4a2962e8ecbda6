"""What staff do and what each build suggested, in SQLite, and the one definition of the worklist.

Students are named by pseudonym only. Nothing here waits for a build.
"""

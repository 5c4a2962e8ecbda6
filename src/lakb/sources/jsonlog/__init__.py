"""What the readers of JSON event logs share.

A log repeats itself: a million records name a few thousand people and things. So a reader interprets each
distinct actor and each distinct act once, in plain Python, and keeps only numbers for each record:

    stream (bytes to typed records) -> rows (records to numbers) -> log -> row_status -> tables
"""

"""Puts an archive into a folder, an FTP or SFTP server, or an S3 bucket. See docs/delivery.md.

`sender.ArchiveSender` is the way in. Everything below it blocks, and runs in threads.
"""

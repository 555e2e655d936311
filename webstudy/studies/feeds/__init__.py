"""MakeFeed: reads news stories, and delivers to each customer those of their topics.

Stories go one way through the packages:

    readers/    sources (files, folders, URLs) -> stories
    desk/       stories -> the state: what is new, a duplicate, a correction or a kill
    editions/   the state -> one archive for each feed
    delivery/   an archive -> a folder, an FTP or SFTP server, or S3

`run` drives the first two, and the pipelines in `stages` the last two. A *feed* is one customer's
subscription, and an *edition* is what one run makes for a feed. See docs/makefeed.md.
"""

PRAGMA application_id = 1465077062;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE answers (source TEXT PRIMARY KEY, sealed BLOB NOT NULL);
CREATE TABLE copies (
        key TEXT PRIMARY KEY,
        story TEXT NOT NULL,
        version TEXT NOT NULL,
        revision INTEGER NOT NULL,
        earlier TEXT NOT NULL,
        date TEXT NOT NULL,
        written REAL NOT NULL,
        received INTEGER NOT NULL,  -- this and the next are runs, which are named by their time
        seen INTEGER NOT NULL,
        origin TEXT NOT NULL,
        scope TEXT NOT NULL,
        guid TEXT NOT NULL,
        link TEXT NOT NULL
    , status TEXT NOT NULL DEFAULT '', gist TEXT NOT NULL DEFAULT '{}') WITHOUT ROWID;
INSERT INTO "copies" VALUES('1c4c25d4a83c3f56','81266add97a7a635','6d1cab9cb62ac5b5',0,'','',5.0,1798693028,1798693028,'a/c2','25b6d03b029b8d29','373f6364cd072c1b','','','{}');
INSERT INTO "copies" VALUES('1dd47b85b0600876','86db2d93c569213c','d7cc287ff78d72c8',0,'','',3.0,1798693026,1798693028,'a/NTB3-2','331d414b8abdc47a','7ce83f543e339b14','','canceled','{}');
INSERT INTO "copies" VALUES('3845a759ac525301','70a41a4366e06be2','7aef6ad715349fbc',0,'','',2.0,1798693025,1798693028,'a/NTB2-2','331d414b8abdc47a','a23f52f16b4ca75c','','','{}');
INSERT INTO "copies" VALUES('61b2f9b8369ab509','3efba0528ed1b3df','d2112df0c8972855',0,'','',1.0,1798693024,1798693028,'a/NTB2-1','331d414b8abdc47a','274de27b7c087de8','','','{}');
INSERT INTO "copies" VALUES('6c6f6220866e11ac','fbef29f2b4010e45','0e7c780b2245b1fc',0,'','',3.0,1798693026,1798693028,'a/NTB2-3','331d414b8abdc47a','bc0311376dce8ae7','','canceled','{}');
INSERT INTO "copies" VALUES('78dbc563bd118167','5327911e34574379','f377bd80649b5144',1,'b6d92c94516f1686','',4.0,1798693027,1798693028,'a/kill-w','25b6d03b029b8d29','9e6b28a282509220','','withheld','{}');
INSERT INTO "copies" VALUES('7ae3be1e2d33644a','2ae98010bb5c2e65','4046fc13c10a4863',0,'','',2.0,1798693025,1798693028,'a/NTB1-2','331d414b8abdc47a','bcdc46ec8b604a93','','','{}');
INSERT INTO "copies" VALUES('9d5274cbae37bea5','df783c283271526a','f377bd80649b5144',0,'','',5.0,1798693028,1798693028,'a/early','25b6d03b029b8d29','10d8a524b02f1d4f','','canceled','{}');
INSERT INTO "copies" VALUES('a9942f4eafe59da9','55981beda421196c','f377bd80649b5144',1,'54f0b5e9e169f8fe','',4.0,1798693027,1798693028,'a/kill-c','25b6d03b029b8d29','373f6364cd072c1b','','canceled','{}');
INSERT INTO "copies" VALUES('dabe189423824605','130250ada2d31042','07d7194753b3d01f',0,'','',1.0,1798693024,1798693028,'a/NTB1-1','331d414b8abdc47a','effad3615b84ecd6','','','{}');
CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "facts" VALUES('swept','1798693024');
INSERT INTO "facts" VALUES('run','1798693028');
INSERT INTO "facts" VALUES('token','"f3038bd5"');
INSERT INTO "facts" VALUES('orders','{}');
INSERT INTO "facts" VALUES('withdrawn','[]');
CREATE TABLE feeds (
        name TEXT PRIMARY KEY,
        editions INTEGER NOT NULL,
        settled INTEGER NOT NULL  -- it is owed no copy that was last seen in this run or earlier
    , in_transit TEXT NOT NULL DEFAULT '');
INSERT INTO "feeds" VALUES('acme',4,1798693028,'');
CREATE TABLE marks (mark TEXT PRIMARY KEY, story TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "marks" VALUES('0481cbd2ef81c785','55981beda421196c');
INSERT INTO "marks" VALUES('0ac9e1bd8ed56902','55981beda421196c');
INSERT INTO "marks" VALUES('10ef5998ccf36804','70a41a4366e06be2');
INSERT INTO "marks" VALUES('17773d00891431b0','130250ada2d31042');
INSERT INTO "marks" VALUES('1adabeb651593e44','5327911e34574379');
INSERT INTO "marks" VALUES('264f4514edf56ba7','df783c283271526a');
INSERT INTO "marks" VALUES('2d4381a85e1761e9','70a41a4366e06be2');
INSERT INTO "marks" VALUES('37b1a4660bd65fee','2ae98010bb5c2e65');
INSERT INTO "marks" VALUES('3b5f375a07ba27fe','2ae98010bb5c2e65');
INSERT INTO "marks" VALUES('3d7c5857cb650a89','130250ada2d31042');
INSERT INTO "marks" VALUES('3f1ad41911b7d87b','55981beda421196c');
INSERT INTO "marks" VALUES('504180e5dadd3353','55981beda421196c');
INSERT INTO "marks" VALUES('66b89d7f75552b98','81266add97a7a635');
INSERT INTO "marks" VALUES('72e2bab9c4c892a3','3efba0528ed1b3df');
INSERT INTO "marks" VALUES('8faca60c513e2470','fbef29f2b4010e45');
INSERT INTO "marks" VALUES('922ecc29251015f2','5327911e34574379');
INSERT INTO "marks" VALUES('a4e10e17654ae158','55981beda421196c');
INSERT INTO "marks" VALUES('a9cee030fb012cdc','86db2d93c569213c');
INSERT INTO "marks" VALUES('c06b669174b376cc','3efba0528ed1b3df');
INSERT INTO "marks" VALUES('d608cfa2c46fb2bd','81266add97a7a635');
INSERT INTO "marks" VALUES('f23ee76d952747b7','5327911e34574379');
CREATE TABLE sent (
        feed TEXT NOT NULL,
        story TEXT NOT NULL,
        revision INTEGER NOT NULL,
        version TEXT NOT NULL, is_withdrawn INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (feed, story)
    ) WITHOUT ROWID
    ;
INSERT INTO "sent" VALUES('acme','130250ada2d31042',0,'07d7194753b3d01f',0);
INSERT INTO "sent" VALUES('acme','2ae98010bb5c2e65',0,'4046fc13c10a4863',0);
INSERT INTO "sent" VALUES('acme','3efba0528ed1b3df',0,'d2112df0c8972855',0);
INSERT INTO "sent" VALUES('acme','5327911e34574379',1,'withdrawn',1);
INSERT INTO "sent" VALUES('acme','55981beda421196c',1,'withdrawn',1);
INSERT INTO "sent" VALUES('acme','70a41a4366e06be2',0,'7aef6ad715349fbc',0);
INSERT INTO "sent" VALUES('acme','81266add97a7a635',0,'6d1cab9cb62ac5b5',0);
CREATE TABLE texts (copy TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "texts" VALUES('dabe189423824605','{"headline": "NTB1 v1", "body": "<p>Text.</p>", "guid": "NTB1_00", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "", "serial": 1, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('61b2f9b8369ab509','{"headline": "NTB2 v1", "body": "<p>Text.</p>", "guid": "NTB2_00", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "", "serial": 1, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('a9942f4eafe59da9','{"headline": "C", "body": "", "guid": "c", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "canceled", "serial": 0, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('7ae3be1e2d33644a','{"headline": "NTB1 v2", "body": "<p>Text.</p>", "guid": "NTB1_01", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "", "serial": 2, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('3845a759ac525301','{"headline": "NTB2 v2", "body": "<p>Text.</p>", "guid": "NTB2_01", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "", "serial": 2, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('78dbc563bd118167','{"headline": "W", "body": "", "guid": "w", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "withheld", "serial": 0, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('6c6f6220866e11ac','{"headline": "NTB2 v3", "body": "", "guid": "NTB2_02", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "canceled", "serial": 3, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('1dd47b85b0600876','{"headline": "NTB3 v2", "body": "", "guid": "NTB3_01", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "canceled", "serial": 2, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('1c4c25d4a83c3f56','{"headline": "C2", "body": "<p>z</p>", "guid": "c", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "", "serial": 0, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
INSERT INTO "texts" VALUES('9d5274cbae37bea5','{"headline": "", "body": "", "guid": "e", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": "", "expires": "", "status": "canceled", "serial": 0, "abstract": "", "copyright": "", "usage_terms": "", "notes": "", "urgency": null, "attachments": []}');
CREATE INDEX copies_by_story ON copies (story);
CREATE INDEX copies_by_guid ON copies (guid);
COMMIT;

PRAGMA application_id = 1465077062;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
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
    ) WITHOUT ROWID;
INSERT INTO "copies" VALUES('0a5a601666aab64f','f0bd537f29849bf2','83a96aa75e914a84',0,'','',1.79820856812650275232e+09,1798208568,1798208568,'b/1','406798bee4f45e59','a2548473922ddd3c','');
INSERT INTO "copies" VALUES('1dd67d82caaca631','57e3068b3dca246e','39bb9a71fd947ae8',0,'','',1.79820856812659358981e+09,1798208568,1798208568,'b/1','406798bee4f45e59','','');
INSERT INTO "copies" VALUES('635a16510aebf511','f049622f119b3d64','71c81612be43895e',0,'','',1.79820856811717939369e+09,1798208568,1798208568,'a/1','25b6d03b029b8d29','','');
INSERT INTO "copies" VALUES('b382fa8bba0e5823','278eff41e458343f','bb81255851965c24',0,'','',1.79820856812657308581e+09,1798208568,1798208568,'b/1','406798bee4f45e59','','a3d3405055b4af7b');
INSERT INTO "copies" VALUES('d5f701790d5e604d','6fff09d96b81d008','7d99487074e9a6b7',0,'','',1.7982085681209669113e+09,1798208568,1798208568,'a/2','331d414b8abdc47a','8eba7fddfa15f905','');
CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "facts" VALUES('run','1798208568');
INSERT INTO "facts" VALUES('token','"3efe5499"');
INSERT INTO "facts" VALUES('swept','1798208568');
CREATE TABLE feeds (
        name TEXT PRIMARY KEY,
        editions INTEGER NOT NULL,
        settled INTEGER NOT NULL  -- it is owed no copy that was last seen in this run or earlier
    );
INSERT INTO "feeds" VALUES('acme',1,1798208568);
CREATE TABLE marks (mark TEXT PRIMARY KEY, story TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "marks" VALUES('111e5cd03dcc02da','278eff41e458343f');
INSERT INTO "marks" VALUES('38f704742dcb427a','278eff41e458343f');
INSERT INTO "marks" VALUES('71a9d69266264aa8','57e3068b3dca246e');
INSERT INTO "marks" VALUES('73a9ac8d7e83378e','f0bd537f29849bf2');
INSERT INTO "marks" VALUES('89ad76e9f8cf9ba3','6fff09d96b81d008');
INSERT INTO "marks" VALUES('9b79cad88a711051','f049622f119b3d64');
INSERT INTO "marks" VALUES('b891df94e63c9417','f049622f119b3d64');
INSERT INTO "marks" VALUES('bde6dae37ea5f576','f0bd537f29849bf2');
INSERT INTO "marks" VALUES('e3bfc92dbc9f908b','6fff09d96b81d008');
INSERT INTO "marks" VALUES('fdeee1485585d261','f0bd537f29849bf2');
CREATE TABLE sent (
        feed TEXT NOT NULL,
        story TEXT NOT NULL,
        revision INTEGER NOT NULL,
        version TEXT NOT NULL,
        PRIMARY KEY (feed, story)
    ) WITHOUT ROWID
    ;
INSERT INTO "sent" VALUES('acme','278eff41e458343f',0,'bb81255851965c24');
INSERT INTO "sent" VALUES('acme','57e3068b3dca246e',0,'39bb9a71fd947ae8');
INSERT INTO "sent" VALUES('acme','6fff09d96b81d008',0,'7d99487074e9a6b7');
INSERT INTO "sent" VALUES('acme','f049622f119b3d64',0,'71c81612be43895e');
INSERT INTO "sent" VALUES('acme','f0bd537f29849bf2',0,'83a96aa75e914a84');
CREATE TABLE texts (copy TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "texts" VALUES('635a16510aebf511','{"headline": "A", "body": "<p>x</p>", "guid": "", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('d5f701790d5e604d','{"headline": "B", "body": "<p>Text.</p>", "guid": "9", "link": "", "byline": "", "supplier": "", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('0a5a601666aab64f','{"headline": "C", "body": "<p>More on C.</p>", "guid": "urn:1", "link": "", "byline": "", "supplier": "Paper", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('b382fa8bba0e5823','{"headline": "D", "body": "<p>More on D.</p>", "guid": "", "link": "http://a.test/d", "byline": "", "supplier": "Paper", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
INSERT INTO "texts" VALUES('1dd67d82caaca631','{"headline": "E", "body": "<p>More on E.</p>", "guid": "", "link": "", "byline": "", "supplier": "Paper", "language": "", "categories": [], "published": "", "updated": "", "embargo": ""}');
CREATE INDEX copies_by_story ON copies (story);
COMMIT;

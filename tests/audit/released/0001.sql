BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE incidents (
	id INTEGER NOT NULL,
	time DATETIME NOT NULL,
	kind TEXT NOT NULL,
	client TEXT NOT NULL,
	subject TEXT NOT NULL,
	count INTEGER NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE records (
	id INTEGER NOT NULL,
	reference TEXT NOT NULL,
	time DATETIME NOT NULL,
	action TEXT NOT NULL,
	category TEXT,
	score FLOAT,
	reason TEXT NOT NULL,
	outcome TEXT NOT NULL,
	cause TEXT,
	policy TEXT NOT NULL,
	user TEXT NOT NULL,
	identified_by TEXT NOT NULL,
	groups JSON NOT NULL,
	client TEXT NOT NULL,
	method TEXT NOT NULL,
	host TEXT NOT NULL,
	url TEXT NOT NULL,
	title TEXT NOT NULL,
	findings JSON NOT NULL,
	versions JSON NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "records" VALUES(1,'H1ZJ3-TBN03','2027-01-04 11:05:41.288454','block','gambling',0.9,'why','scanned',NULL,'school','192.0.2.1','network','[]','192.0.2.1','GET','site.test','http://site.test/','賭博','[{"detector": "keywords", "category": "gambling", "score": 0.9, "evidence": [{"kind": "term", "value": "casino", "weight": 1, "excerpt": "the casino"}], "ceiling": "block"}, {"detector": "keywords", "category": "dating", "score": 0.1, "evidence": [{"kind": "term", "value": "date", "weight": 1, "excerpt": "our date"}], "ceiling": "block"}]','{}');
CREATE INDEX ix_records_time ON records (time);
CREATE INDEX ix_records_reference ON records (reference);
CREATE INDEX ix_incidents_time ON incidents (time);
COMMIT;

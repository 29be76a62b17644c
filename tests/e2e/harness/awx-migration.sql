-- A newer version's tables and columns, which depend on the older ones, and then some work on it.
INSERT INTO django_migrations (app, name) VALUES ('main', '0195_newer');
CREATE TABLE dab_rbac_roleuserassignment (id serial PRIMARY KEY, user_id integer NOT NULL REFERENCES auth_user);
ALTER TABLE main_unifiedjob ADD COLUMN priority integer NOT NULL DEFAULT 0;
CREATE TABLE main_jobevent_20260201_00 PARTITION OF main_jobevent FOR VALUES FROM ('2026-02-01') TO ('2026-02-02');

DELETE FROM auth_user WHERE id = 2;
INSERT INTO auth_user (username) VALUES ('joined after the upgrade');
INSERT INTO dab_rbac_roleuserassignment (user_id) VALUES (3);
UPDATE main_unifiedjob SET status = 'successful' WHERE id IN (3, 4);
INSERT INTO main_jobevent (job_id, job_created, stdout) VALUES (3, '2026-02-01 12:00', 'written after the upgrade');

-- Least-privilege roles. Run it with psql in gridjob's database: once before the first
-- `gridjob migrate`, and again after every one. It is safe to repeat, and does all or nothing.
-- It needs a superuser, or the database's owner with CREATEROLE, as managed servers provide.
-- Set passwords with psql's \password.
--
--   gridjob_owner    migrates, prunes, and imports files that bring new columns
--   gridjob_loader   writes the input tables
--   gridjob_job      reads the inputs and publishes results
--   gridjob_planner  reads the results, but neither inputs nor models

\set ON_ERROR_STOP on
BEGIN;

DO $$
DECLARE
    name text;
BEGIN
    -- Without this right, GRANT would only warn.
    IF NOT has_database_privilege(current_database(), 'CONNECT WITH GRANT OPTION') THEN
        RAISE 'Run this as the owner of database %, or as a superuser.', current_database();
    END IF;
    FOREACH name IN ARRAY ARRAY['gridjob_owner', 'gridjob_loader', 'gridjob_job', 'gridjob_planner']
    LOOP
        IF to_regrole(name) IS NULL THEN
            EXECUTE format('CREATE ROLE %I LOGIN', name);
        END IF;
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), name);
    END LOOP;
    -- An import stages its rows in temporary tables.
    EXECUTE format('GRANT TEMP ON DATABASE %I TO gridjob_owner, gridjob_loader', current_database());
    -- Creating a role does not bring its rights, and the rest of this file acts for gridjob_owner.
    IF NOT pg_has_role('gridjob_owner', 'USAGE') THEN
        GRANT gridjob_owner TO CURRENT_USER;
    END IF;
END $$;

CREATE SCHEMA IF NOT EXISTS grid AUTHORIZATION gridjob_owner;
CREATE SCHEMA IF NOT EXISTS gridjob AUTHORIZATION gridjob_owner;
CREATE SCHEMA IF NOT EXISTS gridjob_store AUTHORIZATION gridjob_owner;

GRANT USAGE ON SCHEMA grid, gridjob_store TO gridjob_loader, gridjob_job;
GRANT USAGE ON SCHEMA gridjob, gridjob_store TO gridjob_job, gridjob_planner;

-- Default privileges reach whatever a migration creates, now or in a later release.
ALTER DEFAULT PRIVILEGES FOR ROLE gridjob_owner IN SCHEMA grid
    GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO gridjob_loader;
ALTER DEFAULT PRIVILEGES FOR ROLE gridjob_owner IN SCHEMA grid
    GRANT SELECT ON TABLES TO gridjob_job;
ALTER DEFAULT PRIVILEGES FOR ROLE gridjob_owner IN SCHEMA gridjob_store
    GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO gridjob_job;
ALTER DEFAULT PRIVILEGES FOR ROLE gridjob_owner IN SCHEMA gridjob
    GRANT SELECT ON TABLES TO gridjob_job, gridjob_planner;

-- The exceptions, once these tables exist. Migrations alter tables in place, which keeps grants.
DO $$
BEGIN
    IF to_regclass('gridjob_store.alembic_version') IS NOT NULL THEN
        REVOKE INSERT, UPDATE, DELETE ON gridjob_store.alembic_version FROM gridjob_job;
        GRANT SELECT ON gridjob_store.alembic_version TO gridjob_loader;
        -- What an import notes about its rows, and the copies of inputs that views show.
        GRANT SELECT, INSERT, UPDATE, DELETE
        ON gridjob_store.load, gridjob_store.replaced_row, gridjob_store.inferred_feeder,
           gridjob_store.copied_inputs, gridjob_store.feeder, gridjob_store.counted_fault,
           gridjob_store.maintenance, gridjob_store.inspection, gridjob_store.feeder_visit,
           gridjob_store.reliability_index, gridjob_store.plan_column
        TO gridjob_loader;
        -- The results that work, top, explain, plan, report and export read beside the views.
        GRANT SELECT
        ON gridjob_store.alembic_version, gridjob_store.settings, gridjob_store.slot,
           gridjob_store.forecast, gridjob_store.feeder_outlook, gridjob_store.slot_horizon,
           gridjob_store.slot_cause, gridjob_store.slot_phrase, gridjob_store.work_item,
           gridjob_store.feeder_visit, gridjob_store.plan_column
        TO gridjob_planner;
    END IF;
END $$;

COMMIT;

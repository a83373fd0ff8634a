-- Who changed a file is no longer inferred from which sessions were running.
DROP TABLE writers;

package store

import (
	"embed"
	"io/fs"
)

// Migrations returns the scripts in an embedded folder called "migrations", in the order of their names.
func Migrations(files embed.FS) []string {
	names, _ := fs.Glob(files, "migrations/*.sql") // The pattern is valid.
	scripts := make([]string, len(names))
	for i, name := range names {
		data, _ := files.ReadFile(name) // Glob has just found the file.
		scripts[i] = string(data)
	}
	return scripts
}

package skill

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
)

// These bound the files of a skill that are listed or copied.
const (
	maxFiles = 5000
	maxBytes = 64 << 20
)

// folder is a skill's files on a disk, and gives nothing beyond them.
type folder struct {
	files sandbox.Files
	dir   string // This path is real.
}

func (f folder) Open(name string) (fs.File, error) {
	real, err := f.files.Resolve(filepath.Join(f.dir, name))
	switch {
	case err != nil:
		return nil, err
	case !fs.ValidPath(name) || !sandbox.Holds(f.dir, real):
		return nil, fmt.Errorf("%s leads out of the skill's folder", name)
	case isCredential(real):
		return nil, fmt.Errorf("%s may hold credentials", name)
	}
	return f.files.Open(real)
}

func isCredential(real string) bool {
	return policy.CredentialName(real) || strings.Contains(real+"/", "/.git/")
}

func skipped(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

// file is a file that comes with a skill.
type file struct {
	name string
	info fs.FileInfo
}

// contents lists the files that can be read, in order, up to one past the limit.
func (s Skill) contents() (files []file) {
	if s.Files == nil {
		return nil
	}
	_ = fs.WalkDir(s.Files, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case len(files) > maxFiles:
			return fs.SkipAll
		case err != nil, d.IsDir() && name != "." && skipped(d.Name()):
			return fs.SkipDir
		}
		if info, statErr := fs.Stat(s.Files, name); statErr == nil && info.Mode().IsRegular() && !isSkillFile(name) {
			files = append(files, file{name, info})
		}
		return nil
	})
	return files
}

// reach gives a folder in which commands find a skill's files. A copy is named
// by its content and appears whole, so sessions can share it without a lock.
func (set Set) reach(s Skill, files []file) (string, error) {
	if s.Dir != "" {
		return s.Dir, nil
	}
	sum, err := fingerprint(s.Files, files)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(set.Cache) {
		return "", errors.New("there is no cache folder to copy them to; set HOME")
	}
	dir := filepath.Join(set.Cache, sum)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(set.Cache, 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(set.Cache, ".draft")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	for _, f := range files {
		if err := copyFile(s.Files, f, filepath.Join(draft, f.name)); err != nil {
			return "", err
		}
	}
	if err := os.Rename(draft, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, nil
}

func fingerprint(from fs.FS, files []file) (string, error) {
	sum, size := sha256.New(), int64(0)
	for _, f := range files {
		size += f.info.Size()
		if size > maxBytes || len(files) > maxFiles {
			return "", fmt.Errorf("they are over %d files or %d MiB, too much to copy", maxFiles, maxBytes>>20)
		}
		data, err := fs.ReadFile(from, f.name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%q %v %x\n", f.name, f.info.Mode(), sha256.Sum256(data))
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil)), nil
}

func copyFile(from fs.FS, f file, to string) error {
	data, err := fs.ReadFile(from, f.name)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600|f.info.Mode()&0o100)
}

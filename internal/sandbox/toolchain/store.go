package toolchain

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	day          = 24 * time.Hour
	maxIdle      = 30 * day
	maxStoreSize = 20 << 30

	// leaseFile holds a project's path. Its time is that of the last use, and sessions hold a shared lock on it.
	leaseFile = "project"
	sizeFile  = "size"
	stampsDir = "stamps"
	trashDir  = "trash"

	// tagFile tells backup programs to pass over the store. Its time is that of the last sweep.
	tagFile = "CACHEDIR.TAG"
	tag     = "Signature: 8a477f597d28d172789f06886806bc55\n"
)

// Store gives the usual folder of all projects' caches, or "" if there is no home folder.
// It is not in ~/.cache, because that has an overlay, and the layers of one cannot hold each other.
func Store(env []string) string { return under(newPerson(env, "").data, "belay-caches") }

// takeLease makes a project's folder, and holds off its eviction for as long as the file is open.
func takeLease(store, project string) (dir string, lease *os.File, err error) {
	sum := sha256.Sum256([]byte(project))
	dir = fmt.Sprintf("%s/%x", store, sum[:10])
	for range 3 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", nil, err
		}
		if lease, err = os.OpenFile(filepath.Join(dir, leaseFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return "", nil, err
		}
		_ = syscall.Flock(int(lease.Fd()), syscall.LOCK_SH) // Where there are no locks, nothing is evicted.
		if wasEvicted := !isAt(lease, lease.Name()); wasEvicted {
			_ = lease.Close()
			continue
		}
		_, err = lease.WriteAt([]byte(project), 0)
		if err = errors.Join(err, makeFolders(dir)); err != nil {
			return "", nil, errors.Join(err, lease.Close())
		}
		return dir, lease, nil
	}
	return "", nil, fmt.Errorf("%s keeps being removed", dir)
}

func isAt(f *os.File, path string) bool {
	held, err := f.Stat()
	named, namedErr := os.Stat(path)
	return err == nil && namedErr == nil && os.SameFile(held, named)
}

// sweep evicts, once a day, the caches of projects that are gone or long unused, and then the
// least recently used until the rest fit in a size. If it is cancelled, the next session carries on.
func sweep(ctx context.Context, store string, maxSize int64) {
	if age(filepath.Join(store, tagFile)) < day {
		return
	}
	leases, _ := fs.Glob(os.DirFS(store), "*/"+leaseFile)
	slices.SortFunc(leases, func(a, b string) int { return modified(store + "/" + b).Compare(modified(store + "/" + a)) })
	var remaining []string
	for _, lease := range leases {
		lease = filepath.Join(store, lease)
		switch dir := filepath.Dir(lease); {
		case ctx.Err() != nil:
			return
		case isGone(lease):
			evict(dir, ".")
		case age(lease) > maxIdle:
			evictCaches(dir)
		default:
			remaining = append(remaining, dir)
		}
	}
	emptyTrash(ctx, store)
	var total int64
	for _, dir := range remaining {
		total += size(ctx, dir)
		if total > maxSize {
			evictCaches(dir)
		}
	}
	emptyTrash(ctx, store)
	if ctx.Err() == nil {
		_ = os.WriteFile(filepath.Join(store, tagFile), []byte(tag), 0o600)
	}
}

func isGone(lease string) bool {
	project, _ := os.ReadFile(lease)
	_, err := os.Stat(string(project))
	return len(project) > 0 && errors.Is(err, fs.ErrNotExist)
}

// evictCaches spares "kept", into which the workspace's .venv or .pnp.cjs may lead.
func evictCaches(dir string) { evict(dir, "own", "layers", stampsDir, sizeFile) }

// evict moves parts of a project's folder to the trash, unless a session is using it.
func evict(dir string, parts ...string) {
	lease, err := os.OpenFile(filepath.Join(dir, leaseFile), os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer lease.Close()
	trash := filepath.Join(filepath.Dir(dir), trashDir)
	if syscall.Flock(int(lease.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || os.MkdirAll(trash, 0o700) != nil {
		return
	}
	for _, part := range parts {
		path := filepath.Join(dir, part)
		_ = os.Chmod(path, 0o700) // Moving a folder takes the right to write to it.
		_ = os.Rename(path, filepath.Join(trash, rand.Text()))
	}
}

func emptyTrash(ctx context.Context, store string) {
	trash, err := os.OpenRoot(filepath.Join(store, trashDir))
	if err != nil {
		return
	}
	defer trash.Close()
	empty(ctx, trash)
}

// empty removes all that a folder holds, read-only folders such as Go's modules included. It follows no link.
func empty(ctx context.Context, dir *os.Root) {
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if ctx.Err() != nil {
			return
		}
		if entry.IsDir() {
			_ = dir.Chmod(entry.Name(), 0o700)
			if inner, err := dir.OpenRoot(entry.Name()); err == nil {
				empty(ctx, inner)
				_ = inner.Close()
			}
		}
		_ = dir.Remove(entry.Name())
	}
}

// size gives the space that a project's caches take. It counts anew only if they were used since the last count.
func size(ctx context.Context, dir string) (total int64) {
	saved := filepath.Join(dir, sizeFile)
	text, _ := os.ReadFile(saved)
	known, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err == nil && modified(saved).After(modified(filepath.Join(dir, leaseFile))) {
		return known
	}
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			total += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return ctx.Err()
	})
	if err == nil {
		_ = os.WriteFile(saved, fmt.Appendln(nil, total), 0o600)
	}
	return total
}

// modified gives the zero time for a file that is missing.
func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func age(path string) time.Duration { return time.Since(modified(path)) }

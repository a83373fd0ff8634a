package replica

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/walk"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// maxExtra bounds a repository's history, and a skill's files. They are sent to every new machine.
const maxExtra = 64 << 20

// extra is files from outside the workspace that commands need. They never come back.
type extra struct {
	dir   string // on the machine
	from  fs.FS
	names []string
}

// Carry gives the folder in which commands find some files of a local one, by its real path.
// Unless that is in the workspace, they are sent: now, or when there is a machine.
func (r *Replica) Carry(dir string, from fs.FS, names []string) (string, error) {
	if rel, inside := sandbox.Below(r.opts.Host.Dir(), dir); inside {
		return path.Join(r.opts.Dir, rel), nil
	} else if !fits(from, names) {
		return "", fmt.Errorf("they are over %d MiB, too much to copy", maxExtra>>20)
	}
	e := extra{fmt.Sprintf("%s/carried/%.8x", path.Dir(r.opts.Dir), sha256.Sum256([]byte(dir))), from, names}
	r.opening.Lock()
	defer r.opening.Unlock()
	if slices.ContainsFunc(r.extras, func(other extra) bool { return other.dir == e.dir }) {
		return e.dir, nil
	}
	if m := r.open.Load(); m != nil {
		if err := m.sendExtra(r.turn, e); err != nil {
			return "", err
		}
	}
	r.extras = append(r.extras, e)
	return e.dir, nil
}

func fits(from fs.FS, names []string) bool {
	var size int64
	return !slices.ContainsFunc(names, func(name string) bool {
		if info, err := fs.Stat(from, name); err == nil {
			size += info.Size()
		}
		return size > maxExtra
	})
}

// sendExtra passes over a file that has gone, as git's do when it packs them.
func (m *copied) sendExtra(ctx context.Context, e extra) error {
	p := parcel{to: m, dir: e.dir}
	for _, name := range e.names {
		info, statErr := fs.Stat(e.from, name)
		if data, err := fs.ReadFile(e.from, name); errors.Join(statErr, err) != nil {
			continue
		} else if err := p.addFile(ctx, name, info.Mode(), data); err != nil {
			return err
		}
	}
	return p.send(ctx)
}

// sendGit gives the machine the history of a workspace that is the top of a small repository.
// The config stays here, with the credentials in its remotes, and so do the hooks.
func (m *copied) sendGit(ctx context.Context) error {
	tree := walk.Tree{Files: m.local.Files, Root: m.local.Files.Dir()}
	if top, found := tree.Repository(); !found || top != tree.Root {
		return nil
	}
	own, common := tree.GitFolders(tree.Root)
	config, to := strings.ToLower(tree.Text(filepath.Join(common, "config"))), m.Dir()+"/.git"
	shared := extra{to, os.DirFS(common), regular(common, "objects", "refs", "packed-refs", "shallow", "info/exclude")}
	whole := !slices.Contains(shared.names, "objects/info/alternates") && !strings.Contains(config, "reftable") && !strings.Contains(config, "promisor")
	// A .git file can name any folder, so only one that names this workspace in return is believed.
	linked := filepath.Dir(strings.TrimSpace(tree.Text(filepath.Join(own, "gitdir")))) == tree.Root
	if !whole || own != filepath.Join(tree.Root, ".git") && !linked || own != common && !linked || !fits(shared.from, shared.names) {
		return nil
	}
	plain := "[core]\n\trepositoryformatversion = 0\n"
	if strings.Contains(config, "objectformat = sha256") {
		plain = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	p := parcel{to: m, dir: to}
	err := p.addFile(ctx, "config", 0o644, []byte(plain))
	for _, dir := range []string{"objects", "refs"} { // git wants them even if they are empty
		err = errors.Join(err, p.add(ctx, dir, checkpoint.Entry{Kind: checkpoint.Folder, Mode: 0o755}, time.Now(), nil))
	}
	return errors.Join(err, p.send(ctx), m.sendExtra(ctx, shared), m.sendExtra(ctx, extra{to, os.DirFS(own), regular(own, "HEAD", "index")}))
}

// regular lists the files at or below some names in a folder. It follows no link.
func regular(dir string, names ...string) (found []string) {
	for _, name := range names {
		_ = filepath.WalkDir(filepath.Join(dir, name), func(file string, d fs.DirEntry, err error) error {
			if rel, inside := sandbox.Below(dir, file); inside && err == nil && d.Type().IsRegular() {
				found = append(found, rel)
			}
			return nil
		})
	}
	return found
}

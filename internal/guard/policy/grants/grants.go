// Package grants keeps the approvals that a person has given for a whole project. It judges no call.
//
// Grants lie in belay's home, which no call can reach, and never in the project, where a clone would bring
// them along. Each grant is a file that is written once, so processes need no lock to give or revoke one.
package grants

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// Grant is an approval that holds in every session of a project.
type Grant struct {
	session.Grant
	Project string    `json:"project,omitempty"` // This is the real path of the workspace.
	Given   time.Time `json:"given,omitzero"`
}

// Store is the grants of all projects.
type Store struct{ dir string }

// In gives the store in belay's home. It touches no file.
func In(home string) Store { return Store{filepath.Join(home, "grants")} }

// Project holds the grants of one workspace. It is safe for concurrent use. A nil Project has no grants.
type Project struct {
	workspace string
	dir       string

	mu   sync.Mutex
	read map[string]Grant // The key is the file's name.
}

// Project gives the grants of a workspace, by its real path.
func (s Store) Project(workspace string) *Project {
	return &Project{workspace: workspace, dir: filepath.Join(s.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(workspace))))}
}

// List gives the grants as they are now, oldest first. A damaged grant is left out, and named in the error.
func (p *Project) List() (list []Grant, _ error) {
	if p == nil {
		return nil, nil
	}
	names, err := namesIn(p.dir)
	if len(names) == 0 {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	read := map[string]Grant{}
	for _, name := range names {
		g, known := p.read[name]
		if !known {
			var readErr error
			g, readErr = readGrant(filepath.Join(p.dir, name))
			if readErr != nil {
				err = errors.Join(err, readErr)
				continue
			}
		}
		read[name] = g
		list = append(list, g)
	}
	p.read = read
	slices.SortStableFunc(list, func(a, b Grant) int { return a.Given.Compare(b.Given) })
	return list, err
}

// namesIn lists a folder that need not exist, without the files that are still being written.
func namesIn(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func readGrant(path string) (g Grant, _ error) {
	id := filepath.Base(path)
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &g)
	}
	if err != nil {
		return g, fmt.Errorf("the grant %s is ignored, as it cannot be read (%w); remove it with 'belay revoke %s'", path, err, id)
	}
	g.Approval = id
	return g, nil
}

// Keep adds a grant. It fails with [fs.ErrExist] if its approval has given one already.
func (p *Project) Keep(g session.Grant) error {
	if !isName(g.Approval) {
		return fmt.Errorf("%w approval ID %q", session.ErrInvalid, g.Approval)
	}
	path := filepath.Join(p.dir, g.Approval)
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist
	}
	data, err := json.Marshal(Grant{Grant: g, Project: p.workspace, Given: time.Now().UTC()})
	if err != nil {
		return err
	}
	return textfile.Replace(path, append(data, '\n'), 0o600)
}

func isName(id string) bool { return id != "" && id[0] != '.' && filepath.Base(id) == id && id != "/" }

// Revoke takes back a grant, and reports whether the project had it.
func (p *Project) Revoke(approval string) (found bool, _ error) {
	if !isName(approval) {
		return false, nil
	}
	err := os.Remove(filepath.Join(p.dir, approval))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// List gives the grants of every project, even of those whose folders are gone.
func (s Store) List() (list []Grant, _ error) {
	names, err := namesIn(s.dir)
	for _, name := range names {
		more, listErr := (&Project{dir: filepath.Join(s.dir, name)}).List()
		list = append(list, more...)
		err = errors.Join(err, listErr)
	}
	slices.SortStableFunc(list, func(a, b Grant) int { return strings.Compare(a.Project, b.Project) })
	return list, err
}

// Revoke takes back a grant of any project, and reports whether there was one.
func (s Store) Revoke(approval string) (found bool, _ error) {
	names, err := namesIn(s.dir)
	for _, name := range names {
		if found, err := (&Project{dir: filepath.Join(s.dir, name)}).Revoke(approval); found || err != nil {
			return found, err
		}
	}
	return false, err
}

// Answer stores the project grant that an answer gives, if any, and calls record to log the answer. The grant
// is stored first, so that whoever sees the answer finds the grant, and is revoked again if record fails.
func (p *Project) Answer(current state.State, a session.Answer, record func(state.Command) error) error {
	pending := current.Pending()
	i := slices.IndexFunc(pending, func(r session.ApprovalRequested) bool { return r.Approval == a.Approval })
	if a.Decision != session.AllowProject || i < 0 || len(pending[i].Grants) == 0 {
		return record(a)
	}
	if p == nil {
		return fmt.Errorf("%w decision: a server's sessions keep no grants for a project; allow it for the session, or add an allow rule", session.ErrInvalid)
	}
	switch err := p.Keep(session.Grant{Approval: a.Approval, Covers: pending[i].Grants, By: a.By}); {
	case errors.Is(err, fs.ErrExist):
		return record(a)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrNotKept, err)
	}
	err := record(a)
	if err != nil {
		_, revokeErr := p.Revoke(a.Approval)
		err = errors.Join(err, revokeErr)
	}
	return err
}

// ErrNotKept fails an answer whose grant could not be written. Nothing has been recorded.
var ErrNotKept = errors.New("the grant could not be kept for the project")

package admit

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/prompt/skill"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// runner is who the log names for what a runner's request does.
const runner = "runner"

// Run is a runner's request that has been admitted. Its session need not exist yet.
type Run struct {
	Settings session.Settings // A turn would get these, though they may name no model.

	local *local.Service
	id    string
	asked settings.Layer
}

// AdmitRun admits a runner's request, unless its session exists and no runner has made it.
func (c *Service) AdmitRun(ctx context.Context, id, served string, asked settings.Layer, k *kit.Kit) (Run, error) {
	asked, err := c.Admit(ctx, id, served, asked, k)
	if err != nil {
		return Run{}, err
	}
	current, err := c.stateOrNew(ctx, id)
	if err != nil {
		return Run{}, err
	}
	next, err := c.preview(current, asked)
	if err = cmp.Or(err, checkRunners(current)); err != nil {
		return Run{Settings: next}, err
	}
	return Run{next, c.local, id, asked}, nil
}

func checkRunners(s state.State) error {
	if served := s.Settings.Served; s.Seq > 0 && served != service.ServedRunner && served != service.ServedOnce {
		return fmt.Errorf("%w: the session was not made by a runner", service.ErrForbidden)
	}
	return nil
}

// State replays the session, which someone else may have made since the request was admitted.
func (r Run) State(ctx context.Context) (state.State, error) {
	current, err := r.local.State(ctx, r.id)
	return current, cmp.Or(err, checkRunners(current))
}

// Log is [service.Logs.Log].
func (r Run) Log(ctx context.Context) iter.Seq2[session.Event, error] { return r.local.Log(ctx, r.id) }

// Begin runs a prompt's turn in the session, with the settings that were admitted.
func (r Run) Begin(ctx context.Context, p service.Prompt, see func(session.Update)) (service.Result, error) {
	p.Session, p.Settings = r.id, r.asked
	return r.local.Run(ctx, p, see)
}

// Resume carries the open turn on.
func (r Run) Resume(ctx context.Context, private *service.Private, see func(session.Update)) (service.Result, error) {
	return r.local.ResumeWith(ctx, r.id, private, see)
}

// Steer gives the open turn more input, for its next step.
func (r Run) Steer(ctx context.Context, text string, images []model.Image) error {
	_, err := r.local.Send(ctx, r.id, session.InputQueued{Text: text, Images: images, Delivery: session.NextStep})
	return err
}

// Remove deletes the session, and cancels its turn first.
func (r Run) Remove(ctx context.Context) error { return r.local.Remove(ctx, r.id, runner) }

// CancelRun ends the open turn of a session that a runner has made.
func (c *Service) CancelRun(ctx context.Context, id string) error {
	_, err := Run{local: c.local, id: id}.State(ctx)
	if err == nil {
		_, err = c.local.Cancel(ctx, id, runner)
	}
	return err
}

// Masker gives a redactor that makes the same masks of some values as a log does.
func (c *Service) Masker(values ...string) *redact.Redactor {
	return c.local.Home.Redactor.Only(values...)
}

// maxSkillBytes bounds the files of a skill that is copied into a kit.
const maxSkillBytes = 16 << 20

// SkillAt reads the skill in a folder under a server's roots, for a kit to bring.
func (c *Service) SkillAt(dir string) (kit.Skill, error) {
	folder, err := c.reach(dir)
	if err != nil {
		return kit.Skill{}, fmt.Errorf("the skill at %.200q: %w", dir, err)
	}
	files, err := c.local.Home.Archive.Open(folder)
	if err != nil {
		return kit.Skill{}, err
	}
	parent := filepath.Dir(folder)
	for _, e := range skill.Find(files, []skill.Place{{Dir: parent, Project: parent}}, c.local.Home.Archive.Private) {
		switch {
		case filepath.Dir(e.Path) != folder:
		case e.Err != nil:
			return kit.Skill{}, fmt.Errorf("%w skill: %s", session.ErrInvalid, e.Problem())
		default:
			files, err := skillFiles(e.Files)
			return kit.Skill{Name: e.Name, Description: e.Description, Body: e.Body, Manual: e.Manual, Files: files}, err
		}
	}
	return kit.Skill{}, fmt.Errorf("%w skill: %.200q: %w", session.ErrInvalid, dir, os.ErrNotExist)
}

func skillFiles(folder fs.FS) (files []kit.File, _ error) {
	if folder == nil {
		return nil, nil
	}
	left := int64(maxSkillBytes)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || path == "SKILL.md" {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		left -= info.Size()
		if left < 0 {
			return fmt.Errorf("%w skill: its files are over the limit of %d MiB", session.ErrInvalid, maxSkillBytes>>20)
		}
		data, err := fs.ReadFile(folder, path)
		files = append(files, kit.File{Path: path, Content: string(data), Executable: info.Mode()&0o100 != 0})
		return err
	})
	return files, err
}

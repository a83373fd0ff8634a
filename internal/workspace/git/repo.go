package git

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// Head is [Place.Head], and also reads a reftable.
func (r Repo) Head(ctx context.Context) (branch, commit string, err error) {
	if r.Top == "" {
		return "", "", ErrNoRepository
	}
	if !r.hasReftable() {
		branch, commit = r.Place.Head()
		if branch == "" && commit == "" {
			return "", "", fmt.Errorf("%s/HEAD cannot be read", r.Own)
		}
		return branch, commit, nil
	}
	v := r.reftableView(r.Own)
	name, err := v.output(ctx, "", "symbolic-ref", "-q", "HEAD")
	if err != nil {
		id, err := v.output(ctx, "", "rev-parse", "--verify", "HEAD")
		return "", strings.TrimSpace(id), err
	}
	branch = strings.TrimSpace(name)
	refs, err := r.Refs(ctx)
	return branch, refs[branch], err
}

// Refs maps the full name of each branch, tag and remote-tracking branch to its
// value. It leaves out symbolic refs.
func (r Repo) Refs(ctx context.Context) (map[string]string, error) {
	if r.Top == "" {
		return nil, ErrNoRepository
	}
	folders := []string{"refs/heads", "refs/tags", "refs/remotes"}
	if !r.hasReftable() {
		files, err := r.readFiles(append(folders, "packed-refs"))
		return refsIn(files, folders), err
	}
	const format = "--format=%(if)%(symref)%(then)%(else)%(objectname) %(refname)%(end)"
	list, err := r.reftableView(r.Common).output(ctx, "", append([]string{"for-each-ref", format}, folders...)...)
	return PackedRefs([]byte(list)), err
}

func (r Repo) hasReftable() bool {
	return configValue(r.config(), "extensions.refstorage") == "reftable"
}

// reftableView also shows the refs of one git folder.
func (r Repo) reftableView(folder string) view {
	v := r.view()
	v.files["config"] += "[core]\n\trepositoryformatversion = 1\n[extensions]\n\trefstorage = reftable\n"
	v.links["reftable"] = folder + "/reftable"
	return v
}

// refsIn gives the refs below some folders. A loose ref overrides a packed ref.
func refsIn(files map[string]File, folders []string) map[string]string {
	refs := PackedRefs(files["packed-refs"].Data)
	for name, file := range files {
		refs[name] = strings.TrimSpace(string(file.Data))
	}
	maps.DeleteFunc(refs, func(name, id string) bool { return !below(name, folders...) || !ValidRef(name) || !ValidID(id) })
	return refs
}

// below reports whether a name is one of the roots, or lies in one.
func below(name string, roots ...string) bool { return sandbox.Within(name, roots) }

// Has reports whether the repository holds an object.
func (r Repo) Has(ctx context.Context, object string) bool {
	types, _ := r.Types(ctx, []string{object})
	return types[object] != ""
}

// Types gives the type of each of the objects that the repository holds.
func (r Repo) Types(ctx context.Context, objects []string) (map[string]string, error) {
	return r.view().types(ctx, objects)
}

func (v view) types(ctx context.Context, objects []string) (map[string]string, error) {
	if err := checkIDs(objects...); err != nil || len(objects) == 0 {
		return nil, err
	}
	list, err := v.output(ctx, Lines("", objects), "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	types := map[string]string{}
	for line := range strings.Lines(list) {
		if id, kind, _ := strings.Cut(strings.TrimSpace(line), " "); kind != "missing" {
			types[id] = kind
		}
	}
	return types, err
}

// Init makes Dir a repository with IDs of the given length, and with no hooks. From then on r is that repository.
// It does nothing if Dir is the top of a repository already.
func (r *Repo) Init(ctx context.Context, hexLength int) error {
	format, known := map[int]string{40: "sha1", 64: "sha256"}[hexLength]
	if !known {
		return fmt.Errorf("git has no IDs of %d digits", hexLength)
	}
	top, err := RealPath(r.Dir)
	if err != nil {
		return err
	}
	r.Place, _ = Folders(top)
	if r.Top == top {
		if r.HexLength() != hexLength {
			return fmt.Errorf("the repository in %s does not use %s", top, format)
		}
		return nil
	}
	// Git would follow a .git that points elsewhere.
	if info, err := os.Lstat(top + "/.git"); err == nil && !info.IsDir() {
		return fmt.Errorf("%s/.git: %w", top, os.ErrExist)
	}
	r.Place = Place{Top: top}
	err = r.run(ctx, invocation{dir: top, env: []string{"GIT_DEFAULT_REF_FORMAT=files"}}, "init", "--quiet", "--template=", "--object-format="+format)
	r.Place, _ = Folders(top)
	return err
}

// Identity gives a config section with the name and address under which the user
// commits here, or nothing. It alone lets git read configs, the user's among them.
func (r Repo) Identity(ctx context.Context) string {
	env := []string{"GIT_DIR=" + r.Own}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"} {
		if value := r.getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	var list strings.Builder
	if r.Top == "" || r.run(ctx, invocation{dir: r.Top, env: env, out: &list}, "config", "--null", "--get-regexp", `^user\.(name|email)$`) != nil {
		return ""
	}
	section := "[user]\n"
	for _, item := range splitNull(list.String()) {
		key, value, _ := strings.Cut(item, "\n")
		section += settingLine(strings.TrimPrefix(key, "user."), value)
	}
	return section
}

func splitNull(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

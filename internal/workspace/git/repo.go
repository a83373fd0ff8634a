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
	v, err := r.open()
	if err != nil {
		return "", "", err
	}
	defer v.close()
	return v.head(ctx)
}

func (v *view) head(ctx context.Context) (branch, commit string, err error) {
	if !v.reftable() {
		branch, commit = v.Head()
		if branch == "" && commit == "" {
			return "", "", fmt.Errorf("%s/HEAD cannot be read", v.Own)
		}
		return branch, commit, nil
	}
	if err := v.showReftable(v.Own); err != nil {
		return "", "", err
	}
	name, err := v.output(ctx, "", "symbolic-ref", "-q", "HEAD")
	if err != nil {
		id, err := v.output(ctx, "", "rev-parse", "--verify", "HEAD")
		return "", strings.TrimSpace(id), err
	}
	branch = strings.TrimSpace(name)
	refs, err := v.refs(ctx)
	return branch, refs[branch], err
}

// Refs maps the full name of each branch, tag and remote-tracking branch to its
// value. It leaves out symbolic refs.
func (r Repo) Refs(ctx context.Context) (map[string]string, error) {
	v, err := r.open()
	if err != nil {
		return nil, err
	}
	defer v.close()
	return v.refs(ctx)
}

func (v *view) refs(ctx context.Context) (map[string]string, error) {
	folders := []string{"refs/heads", "refs/tags", "refs/remotes"}
	if !v.reftable() {
		files, err := v.readFiles(append(folders, "packed-refs"))
		return refsIn(files, folders), err
	}
	if err := v.showReftable(v.Common); err != nil {
		return nil, err
	}
	const format = "--format=%(if)%(symref)%(then)%(else)%(objectname) %(refname)%(end)"
	list, err := v.output(ctx, "", append([]string{"for-each-ref", format}, folders...)...)
	return PackedRefs([]byte(list)), err
}

// showReftable lets git read the refs of one git folder through the view.
func (v *view) showReftable(folder string) error {
	if err := os.RemoveAll(v.dir + "/reftable"); err != nil {
		return err
	}
	return os.Symlink(folder+"/reftable", v.dir+"/reftable")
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
	v, err := r.open()
	if err != nil {
		return nil, err
	}
	defer v.close()
	return v.types(ctx, objects)
}

func (v *view) types(ctx context.Context, objects []string) (map[string]string, error) {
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

// Init makes Dir a repository with IDs of the given length, and with no hooks.
// It does nothing if Dir is the top of a repository already.
func (r Repo) Init(ctx context.Context, hexLength int) error {
	format, known := map[int]string{40: "sha1", 64: "sha256"}[hexLength]
	if !known {
		return fmt.Errorf("git has no IDs of %d digits", hexLength)
	}
	top, err := RealPath(r.Dir)
	if err != nil {
		return err
	}
	if place, found := Folders(top); found && place.Top == top {
		if place.HexLength() != hexLength {
			return fmt.Errorf("the repository in %s does not use %s", top, format)
		}
		return nil
	}
	// Git would follow a .git that points elsewhere.
	if info, err := os.Lstat(top + "/.git"); err == nil && !info.IsDir() {
		return fmt.Errorf("%s/.git: %w", top, os.ErrExist)
	}
	args := []string{"init", "--quiet", "--template=", "--object-format=" + format}
	return r.run(ctx, invocation{top: top, dir: top, env: []string{"GIT_DEFAULT_REF_FORMAT=files"}, args: args})
}

// Identity gives a config section with the name and address under which the user
// commits here, or nothing. It alone lets git read configs, the user's among them.
func (r Repo) Identity(ctx context.Context) string {
	place, found := Folders(r.Dir)
	if !found {
		return ""
	}
	env := []string{"GIT_DIR=" + place.Own}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"} {
		if value := r.getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	var list strings.Builder
	args := []string{"config", "--null", "--get-regexp", `^user\.(name|email)$`}
	if r.run(ctx, invocation{top: place.Top, dir: place.Top, env: env, out: &list, args: args}) != nil {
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

package kit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// ContextPrefix begins the value of a binding.
const ContextPrefix = "$ctx."

func (k Kit) checkTool(t Tool) error {
	var schema struct{ Type any }
	switch {
	case !plainName(t.Name, maxName) || strings.HasPrefix(t.Name, serverPrefix):
		return fmt.Errorf("its name must be 1 to %d letters, digits, _ and -, and not begin with %s", maxName, serverPrefix)
	case t.TimeoutMS < 0 || t.TimeoutMS > maxTimeoutMS:
		return fmt.Errorf("its timeout must be 0 to %d ms", maxTimeoutMS)
	case len(t.Schema) > 0 && json.Unmarshal(t.Schema, &schema) != nil, schema.Type != nil && schema.Type != "object":
		return errors.New("its schema must be that of an object")
	}
	err := cmp.Or(atMost(maxSchema, len(t.Schema), "bytes of schema"), atMost(maxText, len(t.Description)+len(t.Code), "bytes of text"))
	switch t.Kind {
	case Callback:
		return cmp.Or(err, t.checkCallback(), k.checkHeaders(t.Headers))
	case Code:
		return cmp.Or(err, k.checkCode(t))
	case Client:
		return err
	}
	return fmt.Errorf("its kind is %.40q, not callback, code or client", t.Kind)
}

func (k Kit) checkCode(t Tool) error {
	if !slices.Contains([]string{"", "python", "node"}, t.Runtime) {
		return fmt.Errorf("its runtime is %.40q, not python or node", t.Runtime)
	}
	if strings.TrimSpace(t.Code) == "" {
		return errors.New("it has no code")
	}
	return each("variable", slices.Sorted(maps.Keys(t.Env)), func(name string) (string, error) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(t.Env[name], 0) {
			return name, errors.New("no environment can hold it")
		}
		return name, k.checkReferences("it", t.Env[name])
	})
}

func (t Tool) checkCallback() error {
	u, err := url.Parse(t.URL)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("its url must begin with http:// or https:// and a host")
	case u.User != nil || references(t.URL) != nil:
		return errors.New("its url cannot hold a secret; put that in a header")
	case t.Direct == nil:
		return checkBindings(t.Bindings)
	case !slices.Contains([]string{"GET", "POST", "PUT", "DELETE"}, t.Direct.Method):
		return fmt.Errorf("its method is %.40q, not GET, POST, PUT or DELETE", t.Direct.Method)
	case t.Direct.ArgsInto != "" && !dotted(t.Direct.ArgsInto):
		return fmt.Errorf("%.80q is not a dotted path", t.Direct.ArgsInto)
	}
	_, err = t.DirectURL(t.Direct.Path)
	return cmp.Or(err, object("body", t.Direct.Body), checkBindings(t.Bindings), checkBindings(t.Direct.Context))
}

func checkBindings(bindings map[string]string) error {
	return each("binding", slices.Sorted(maps.Keys(bindings)), func(to string) (string, error) {
		if from, ok := strings.CutPrefix(bindings[to], ContextPrefix); !ok || !dotted(from) || !dotted(to) {
			return to, errors.New("it must lead from a dotted path to " + ContextPrefix + "PATH")
		}
		return to, nil
	})
}

func dotted(path string) bool {
	const deepest = 64
	return !strings.Contains("."+path+".", "..") && strings.Count(path, ".") < deepest
}

// DirectURL gives the URL of a path at a callback's origin. If the callback is
// at MOUNT/tools/call, the path must be under MOUNT: its headers are for that API.
func (t Tool) DirectURL(path string) (string, error) {
	base, err := url.Parse(t.URL)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(path)
	isRooted := strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//")
	if err != nil || !isRooted || strings.Contains(path, " ") || strings.Contains(u.Path+"/", "/../") || strings.Contains(u.Path+"/", "/./") || strings.Contains(u.Path, `\`) {
		return "", fmt.Errorf("the path %.200q must begin with one / and have no dots for a folder, backslash or space", path)
	}
	if mount, ok := strings.CutSuffix(base.Path, "/tools/call"); ok && !strings.HasPrefix(u.Path+"/", mount+"/") {
		return "", fmt.Errorf("the path %.200q must be under %s, as the callback is", path, mount)
	}
	u.Scheme, u.Host = base.Scheme, base.Host
	return u.String(), nil
}

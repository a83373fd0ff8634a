package belay_test

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/api.txt")

// TestPublicAPI keeps a name from being added or taken away unawares. An upgrade may
// change or remove a name only if the changelog names it, with the step that users must take.
func TestPublicAPI(t *testing.T) {
	const list = "testdata/api.txt"
	exported := publicAPI(t)
	slices.Sort(exported)
	listed := strings.Split(strings.TrimSpace(read(t, list)), "\n")
	changelog := read(t, "CHANGELOG.md")
	for _, line := range listed {
		if !slices.Contains(exported, line) && !mentions(changelog, line) {
			t.Errorf("this has changed or gone, and CHANGELOG.md gives no upgrade step for it:\n%s", line)
		}
	}
	switch {
	case t.Failed() || slices.Equal(listed, exported):
	case *update:
		if err := os.WriteFile(list, []byte(strings.Join(exported, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s is out of date. Run make generate, and check that the docs show what it adds", list)
	}
}

// mentions reports whether text has, in backticks, the name that a line of the API declares or the type that it is a member of.
func mentions(text, line string) bool {
	name, _, _ := strings.Cut(line, " ")
	parts := strings.Split(name, ".")
	return strings.Contains(text, "`"+name+"`") || strings.Contains(text, "`"+parts[0]+"."+parts[1]+"`")
}

// TestEveryExportIsShown keeps what only belay needs out of package session. A name there must be an event,
// or be in the library's page, or be used by package belay or by another name that passes this test.
func TestEveryExportIsShown(t *testing.T) {
	page := read(t, "docs/library.md")
	uses := page
	declarations := map[string]string{} // These are all the lines about each name, but for those of its methods.
	for _, line := range publicAPI(t) {
		rest, inSession := strings.CutPrefix(line, "session.")
		name, declaration, _ := strings.Cut(rest, " ")
		owner, member, _ := strings.Cut(name, ".")
		switch {
		case !inSession:
			uses += " " + line
		case member == "Type":
			uses += " session." + owner
		case strings.HasSuffix(member, "arshalJSON"):
		case strings.Contains(declaration, "method ") && !strings.Contains(page, "`"+name+"`"):
			t.Errorf("show the method %s in docs/library.md, or move it inside", name)
		default:
			declarations[owner] += " " + declaration
		}
	}

	shown := map[string]bool{}
	var show func(name string)
	show = func(name string) {
		if !shown[name] && declarations[name] != "" {
			shown[name] = true
			for _, word := range regexp.MustCompile(`[ \]*]([A-Z]\w*)`).FindAllStringSubmatch(declarations[name], -1) {
				show(word[1])
			}
		}
	}
	for _, use := range regexp.MustCompile(`session\.(\w+)`).FindAllStringSubmatch(uses, -1) {
		show(use[1])
	}
	for name, declaration := range declarations {
		words := strings.Fields(declaration)
		isValueOfShownType := words[0] == "const" && shown[words[1]]
		if !shown[name] && !isValueOfShownType {
			t.Errorf("show session.%s in docs/library.md, or move it inside", name)
		}
	}
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// publicAPI has a line for each exported name, field and method.
func publicAPI(t *testing.T) (lines []string) {
	for _, dir := range []string{".", "belaytest", "model", "session"} {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			ast.FileExports(file)
			for _, decl := range file.Decls {
				for _, line := range declared(decl) {
					lines = append(lines, file.Name.Name+"."+strings.Join(strings.Fields(line), " "))
				}
			}
		}
	}
	return lines
}

func declared(decl ast.Decl) (lines []string) {
	if f, ok := decl.(*ast.FuncDecl); ok {
		if f.Recv == nil {
			return []string{f.Name.Name + " " + source(f.Type)}
		}
		receiver, pointer := strings.CutPrefix(source(f.Recv.List[0].Type), "*")
		kind := " method "
		if pointer {
			kind = " pointer method "
		}
		if ast.IsExported(receiver) {
			lines = append(lines, receiver+"."+f.Name.Name+kind+source(f.Type))
		}
		return lines
	}
	group := decl.(*ast.GenDecl)
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			lines = append(lines, members(spec)...)
		case *ast.ValueSpec:
			for i, name := range spec.Names {
				line := name.Name + " " + group.Tok.String() + " " + source(spec.Type)
				if group.Tok == token.CONST && i < len(spec.Values) {
					line += " = " + source(spec.Values[i])
				}
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func members(spec *ast.TypeSpec) (lines []string) {
	name := spec.Name.Name
	var fields []*ast.Field
	switch typ := spec.Type.(type) {
	case *ast.StructType:
		lines, fields = []string{name + " struct"}, typ.Fields.List
	case *ast.InterfaceType:
		lines, fields = []string{name + " interface"}, typ.Methods.List
	default:
		return []string{name + " type" + strings.TrimPrefix(source(spec), name)}
	}
	for _, field := range fields {
		typ := source(field.Type)
		if field.Tag != nil {
			typ += " " + field.Tag.Value
		}
		if field.Names == nil {
			lines = append(lines, name+" embeds "+typ)
		}
		for _, member := range field.Names {
			lines = append(lines, name+"."+member.Name+" "+typ)
		}
	}
	return lines
}

func source(node ast.Node) string {
	var b strings.Builder
	if node != nil {
		_ = printer.Fprint(&b, token.NewFileSet(), node) // a Builder takes all
	}
	return b.String()
}

package dialect

import (
	"bytes"
	"encoding/json"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

const patchTool = "apply_patch"

// translateCommand makes one script of a command that came as a list of words, or with a folder to run in.
func translateCommand(args *object) {
	args.rename("command", "cmd", "script")
	args.rename("background", "run_in_background", "is_background")
	args.drop("yield_time_ms", "max_output_tokens", "login", "requires_approval")
	args.dropIf("false", "dangerously_disable_sandbox", "with_escalated_permissions", "tty")
	args.dropIf(`"use_default"`, "sandbox_permissions")
	if words, _ := decode[[]string](args.get("command")); len(words) > 0 {
		args.set("command", encode(script(words)))
	}

	args.rename("workdir", "cwd", "dir", "dir_path", "directory", "working_dir", "working_directory")
	dir, hasDir := args.text("workdir")
	command, hasCommand := args.text("command")
	if !hasDir || !hasCommand {
		return
	}
	args.drop("workdir")
	if dir = path.Clean(dir); dir != "." {
		args.set("command", encode("cd "+folderWord(dir)+" || exit\n"+command))
	}
}

func script(words []string) string {
	isShell := slices.Contains([]string{"bash", "sh"}, path.Base(words[0]))
	if isShell && len(words) == 3 && slices.Contains([]string{"-c", "-lc"}, words[1]) {
		return words[2]
	}
	if len(words) == 1 {
		return words[0]
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = sandbox.Quote(word)
	}
	return strings.Join(quoted, " ")
}

// folderWord names a folder so that cd takes it for no option, and looks for it in no CDPATH.
func folderWord(dir string) string {
	if rest, isInHome := strings.CutPrefix(dir+"/", "~/"); isInHome {
		return "~/" + sandbox.Quote(rest)
	}
	if !path.IsAbs(dir) {
		dir = "./" + dir
	}
	return sandbox.Quote(dir)
}

// longestTimeout is the most seconds that bash takes.
const longestTimeout = 3600

// translateTimeout turns milliseconds, or a time such as "2m", into seconds. A timeout with no unit
// counts as milliseconds if it is a round thousand, and too long to be seconds.
func translateTimeout(args *object) {
	if ms, ok := decode[float64](asNumber(args.get("timeout_ms"))); ok && args.get("timeout") == nil {
		args.drop("timeout_ms")
		args.set("timeout", encode(ms/1000))
		return
	}
	text, _ := args.text("timeout")
	if span, err := time.ParseDuration(text); err == nil {
		args.set("timeout", encode(span.Seconds()))
		return
	}
	if n, _ := decode[float64](asNumber(args.get("timeout"))); n > longestTimeout && math.Mod(n, 1000) == 0 {
		args.set("timeout", encode(n/1000))
	}
}

const (
	patchBegins = "*** Begin Patch"
	patchEnds   = "*** End Patch"
)

// patchIn finds a patch that came as bare text, or as a command that does nothing but hand it to apply_patch.
func patchIn(target tool.Tool, arguments string, args object) (patch string, ok bool) {
	if !target.Builtin || !strings.Contains(arguments, patchBegins) {
		return "", false
	}
	if target.Name == patchTool {
		if text, isQuoted := unquote(jsontext.Value(arguments)); isQuoted {
			arguments = text
		}
		return arguments, strings.HasPrefix(strings.TrimSpace(arguments), patchBegins)
	}
	if target.Name != "bash" {
		return "", false
	}

	args.fields = slices.Clone(args.fields)
	if words, _ := decode[[]string](args.get("command")); len(words) == 2 && words[0] == patchTool {
		args.set("command", encode(patchTool+" <<END\n"+words[1]+"\nEND"))
	}
	translateCommand(&args)
	command, _ := args.text("command")
	return hereDocument(command)
}

// hereDocument gives the patch of a command such as "apply_patch <<'EOF' … EOF".
func hereDocument(command string) (patch string, ok bool) {
	first, rest, _ := strings.Cut(strings.TrimSpace(command), "\n")
	program, marker, _ := strings.Cut(first, "<<")
	marker = strings.Trim(marker, ` '"`)
	patch, after, isClosed := strings.Cut(rest+"\n", "\n"+marker+"\n")
	isAlone := strings.TrimSpace(program) == patchTool && isClosed && after == ""
	return patch, isAlone && strings.HasSuffix(strings.TrimSpace(patch), patchEnds)
}

// entities are the escapes that some servers leave in a call which they have parsed out of XML.
var entities = []string{"&amp;", "&", "&lt;", "<", "&gt;", ">", "&quot;", `"`, "&apos;", "'", "&#39;", "'"}

// unescapeCommand restores a command such as "a &amp;&amp; b". It takes a command to be escaped only if none of
// the characters that escaping replaces is left, and an entity stands where the shell would not take it as text.
func unescapeCommand(args *object) {
	if !bytes.Contains(args.get("command"), []byte(";")) {
		return
	}
	command, _ := args.text("command")
	isQuoted, isComment, isExposed := false, false, false
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '<' || c == '>' || c == '"':
			return
		case c == '&':
			if !startsWithEntity(command[i:]) {
				return
			}
			isExposed = isExposed || !isQuoted && !isComment
		case isComment:
			isComment = c != '\n'
		case c == '\'':
			isQuoted = !isQuoted
		case isQuoted:
		case c == '\\':
			i++
		case c == '#':
			isComment = i == 0 || strings.ContainsAny(command[i-1:i], " \t\n")
		}
	}
	if isExposed {
		args.set("command", encode(strings.NewReplacer(entities...).Replace(command)))
	}
}

func startsWithEntity(text string) bool {
	for pair := range slices.Chunk(entities, 2) {
		if strings.HasPrefix(text, pair[0]) {
			return true
		}
	}
	return false
}

// jsonFormats are the extensions of files that hold one JSON value.
var jsonFormats = []string{".json", ".jsonc", ".json5", ".geojson", ".ipynb", ".excalidraw", ".webmanifest", ".babelrc", ".eslintrc", ".prettierrc"}

// quoteJSONContent makes text of a JSON file's content that came as the value itself. Its order and its numbers stay.
func quoteJSONContent(args *object) {
	content := args.get("content")
	if content.Kind() != '{' && content.Kind() != '[' {
		return
	}
	name, _ := args.text("path")
	var text bytes.Buffer
	if slices.Contains(jsonFormats, strings.ToLower(path.Ext(name))) && json.Indent(&text, content, "", "  ") == nil {
		args.set("content", encode(text.String()+"\n"))
	}
}

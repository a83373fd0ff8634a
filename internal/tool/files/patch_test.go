package files

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/platform/patch"
)

func patched(text, body string) (string, error) {
	hunks, err := patch.Hunks(body)
	if err != nil {
		return "", err
	}
	changed, _, err := applyHunks("f", text, hunks)
	return changed, err
}

const twoFunctions = "def a():\n    x = 1\n    return x\n\ndef b():\n    x = 1\n    return x\n"

func TestHunksGoWhereTheyAreMeant(t *testing.T) {
	for name, c := range map[string][3]string{
		"by an anchor":            {twoFunctions, "@@ def b():\n-    x = 1\n+    x = 2", strings.Replace(twoFunctions, "b():\n    x = 1", "b():\n    x = 2", 1)},
		"in the first function":   {twoFunctions, "@@ def a\n-    x = 1\n+    x = 2", strings.Replace(twoFunctions, "1", "2", 1)},
		"one for each repeat":     {twoFunctions, "@@\n-    x = 1\n+    x = 2\n@@\n-    x = 1\n+    x = 2", strings.ReplaceAll(twoFunctions, "1", "2")},
		"at the end":              {"a\nb\na\n", "@@\n-a\n+c\n*** End of File", "a\nb\nc\n"},
		"inserted at an anchor":   {"a\nb\n", "@@ a\n+new", "a\nnew\nb\n"},
		"appended":                {"a", "@@\n+new", "a\nnew"},
		"into an empty file":      {"", "@@\n+new", "new\n"},
		"out of order":            {"a\nb\nc\n", "@@\n-c\n+C\n@@\n-a\n+A", "A\nb\nC\n"},
		"sharing context":         {"a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", "A\nb\nC\n"},
		"under a repeated anchor": {"x\nclass A\nx\ny\nx\n", "@@ class A\n-y\n+Y\n@@ class A\n-x\n+X", "x\nclass A\nx\nY\nX\n"},
		"a unified header":        {"a\nb\n", "@@ -7,2 +7,2 @@\n a\n-b\n+c", "a\nc\n"},
		"a bare blank line":       {"a\n\nb\n", " a\n\n-b\n+c\n\n", "a\n\nc\n"},
		"mixed endings":           {"a\r\nb\r\nc\nd\r\n", " a\n-b\n+B\n+B2\n c", "a\r\nB\r\nB2\r\nc\nd\r\n"},
		"the file's own spacing":  {"if x {\n\tsay(“hi”)  \n\told()\n}\n", " if x {\n     say(\"hi\")\n-    old()\n+    fresh()", "if x {\n\tsay(“hi”)  \n\tfresh()\n}\n"},
		"decomposed accents":      {"cafe\u0301\nthe\u0301\n", " caf\u00e9\n-th\u00e9\n+tea", "cafe\u0301\ntea\n"},
		"an invalid byte":         {"caf\xe9\nb\n", " caf\uFFFD\n-b\n+c", "caf\xe9\nc\n"},
	} {
		if got, err := patched(c[0], c[1]); got != c[2] || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c[2])
		}
	}
}

func TestAHunkWithNoSurePlaceIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		"@@\n-    x = 1\n+    x = 2":                       "at lines 2 and 6",
		"@@ def absent():\n-    x = 1\n+    x = 2":         "at lines 2 and 6",
		"@@ def absent():\n+    x = 2":                     "has no place",
		"@@ def b():\n-def a():\n+def c():":                "not after its @@ line",
		"@@\n def a():\n-    x = 11\n+    x = 2":           "nearest text",
		"@@\n-def a():\n+def c():\n@@\n-def a():\n+def d:": "two hunks",
		strings.Repeat("@@\n+x\n", 301):                    "may have 300",
		"@@\ndef a():\n+    pass":                          "must start with",
	} {
		if got, err := patched(twoFunctions, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want an error with %q", body, got, err, want)
		}
	}
}

func TestAHunkThatIsAppliedChangesTheLineThatWasMeant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "}", "  c", "é"}), 1, 12).Draw(t, "lines")
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		at := rapid.IntRange(0, len(lines)-1).Draw(t, "at")
		context := rapid.IntRange(0, 3).Draw(t, "context")
		body := "@@"
		for i := max(0, at-context); i <= min(len(lines)-1, at+context); i++ {
			if i == at {
				body += "\n-" + lines[i] + "\n+new"
			} else {
				body += "\n " + lines[i]
			}
		}
		got, err := patched(strings.Join(lines, ending)+ending, body)
		want := strings.Join(slices.Replace(slices.Clone(lines), at, at+1, "new"), ending) + ending
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), "add context") {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

package files

import "testing"

func TestOnlyARemarkThatStandsForLostLinesIsRefused(t *testing.T) {
	const before = "start\none\ntwo\nthree\nend\n"
	for line, want := range map[string]bool{
		"// ... existing code ...":                    true,
		"# Rest of the current logic":                 true,
		"(rest of methods ...)":                       true,
		"/* (unchanged fields...) */":                 true,
		"{/* … rest of the component */}":             true,
		"<!-- Other sections remain the same -->":     true,
		"[... rest of document unchanged ...]":        true,
		"… rest of the file":                          true,
		"...rest":                                     false,
		"...unchanged":                                false,
		"[...existing, ...other.fields]":              false,
		"// Wait for the other tests...":              false,
		"// The rest of the code assumes UTF-8.":      false,
		"// Existing files are left alone.":           false,
		"// Other fields are omitted when empty.":     false,
		"// Remaining code omitted for brevity.":      true,
		"# Rest of the world":                         false,
		`log("... rest of the code is unchanged...")`: false,
	} {
		if err := refuseSlips("a.js", before, "start\n  "+line+"\nend\n"); (err != nil) != want {
			t.Errorf("%s: got %v", line, err)
		}
		if err := refuseSlips("a.js", before, line+"\n"+before+"more\n"); err != nil {
			t.Errorf("%s, with nothing lost: got %v", line, err)
		}
		if err := refuseSlips("a.js", "a\n"+line+"\n"+before, "b\n"+line+"\n"); err != nil {
			t.Errorf("%s, which the file had: got %v", line, err)
		}
	}
}

func TestMarkupAndEscapesThatAreMeantAreWritten(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		isRefused           bool
	}{
		{"feed.xml", "", "<content type=\"html\">\nhi\n</content>\n", false},
		{"feed.xml", "<content>\nhi\n", "<content>\nhi\n</content>\n", false},
		{"footer.xml", "a\n</content>\n", "b\n</content>\nc\n", false},
		{"parse.py", "", "END = \"</invoke>\"\n", false},
		{"a.py", "a\r\nb\r\nc\r\n", "a\r\nB</parameter>\r\nc\r\n", true},
		{"a.py", "", "a\n</parameter>\n<parameter name=\"path\">a.py", true},
		{"a.json", "", `{"a":"1\n2\n3 \" \n\n"}`, false},
		{"a.min.js", "", `s.replace(/\n\n/g,'\n')`, false},
		{"paths.txt", "", `C:\new\node_modules`, false},
		{"README.md", "a\nb\nc\n", "Add:\n```js\n// ... other config\n```\n", false},
		{"README.md", "a\nb\nc\n", "```js\nx\n```\n[... rest of the document ...]\n", true},
		{"a.tex", "", `\noindent a\newline b`, false},
		{"a.txt", "", `a\`, false},
		{"a.py", "", `import os\nprint("a")\nprint("b")\n`, true},
		{"a.sh", "", `#!/bin/sh\nset -e\nmake\n`, true},
		{"a.json", "", `{\n  \"a\": 1\n}`, true},
	} {
		if err := refuseSlips(c.name, c.before, c.after); (err != nil) != c.isRefused {
			t.Errorf("%q in %s: got %v", c.after, c.name, err)
		}
	}
}

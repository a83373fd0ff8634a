package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var link = regexp.MustCompile(`\]\(([^)\s]+)\)`)

func checkLinks(t *testing.T, p page) error {
	var found faults
	anchors := p.anchors()
	for i, anchor := range anchors {
		if slices.Contains(anchors[:i], anchor) {
			found.add(p, 1, "two headings have the anchor #%s, so a link to it may reach the wrong one", anchor)
		}
	}
	for _, l := range p.prose {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(l.text, ""), -1) {
			if err := follow(t, p, match[1]); err != nil {
				found.add(p, l.number, "%v", err)
			}
		}
	}
	return found.err()
}

func follow(t *testing.T, from page, target string) error {
	if strings.Contains(target, "://") {
		return nil
	}
	file, anchor, _ := strings.Cut(target, "#")
	to := from
	if file != "" {
		path := filepath.Join(filepath.Dir(from.path), file)
		if _, err := os.Stat(filepath.Join(root, path)); err != nil || anchor == "" {
			return err
		}
		to = read(t, path)
	}
	if !slices.Contains(to.anchors(), anchor) {
		return fmt.Errorf("%s has no heading for #%s", to.path, anchor)
	}
	return nil
}

package client

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/files"
	"github.com/belay/belay/session"
)

// patchTools gives apply_patch, where it can do nothing that the session's other tools may not.
// It is listed only for the models that were trained on it, but runs for any that calls it.
func patchTools(s session.Settings, o outfit, others []tool.Tool) []tool.Tool {
	patch := files.PatchTool()
	patch.Builtin = true
	patch.Unlisted = !trainedOnPatches(s.Model) && o.Builtins == nil

	isNamed := func(t tool.Tool) bool { return t.Name == patch.Name }
	// A program's own edit or write takes the place of belay's, and a patch would go round it.
	isReplaced := func(t tool.Tool) bool { return !t.Builtin && slices.Contains(patch.StandsFor, t.Name) }
	if !o.Offers(patch.Name) || slices.ContainsFunc(o.tools, isNamed) || slices.ContainsFunc(others, isReplaced) {
		return nil
	}
	return []tool.Tool{patch}
}

// trainedOnPatches knows OpenAI's models from GPT-4.1 on, under any provider's or gateway's prefix.
func trainedOnPatches(model string) bool {
	name := strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
	if _, version, isGPT := strings.Cut(name, "gpt-"); isGPT && version != "" {
		isRecent := '5' <= version[0] && version[0] <= '9'
		return isRecent || strings.HasPrefix(version, "4.1") || strings.HasPrefix(version, "oss")
	}
	return strings.Contains(name, "codex") || strings.HasPrefix(name, "o3") || strings.HasPrefix(name, "o4")
}

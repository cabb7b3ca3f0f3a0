package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Each script asks furrow what may come next, and falls back on file names. NAME is what furrow is called.
var completionScripts = map[string]string{
	"bash": `_NAME_complete() {
  local IFS=$'\n'
  COMPREPLY=($(NAME __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _NAME_complete NAME
`,
	"zsh": `#compdef NAME
_NAME() {
  local -a found
  found=(${(f)"$(NAME __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( ${#found} )); then compadd -- $found; else _files; fi
}
if [[ $funcstack[1] == _NAME ]]; then _NAME "$@"; else compdef _NAME NAME; fi
`,
	"fish": `function __NAME_complete
  set -l words (commandline -opc)
  set -e words[1]
  set -l current (commandline -ct)
  NAME __complete -- $words "$current" 2>/dev/null
  or __fish_complete_path "$current"
end
complete -c NAME -f -a '(__NAME_complete)'
`,
}

func completionCommands(inv *invocation, root *command) []*command {
	completion := &command{
		name: "completion", usage: "Print a script that completes commands and flags in a shell",
		details: `  source <(furrow completion bash)   # in ~/.bashrc
  source <(furrow completion zsh)    # in ~/.zshrc, after compinit
  furrow completion fish | source    # in ~/.config/fish/config.fish`,
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		completion.subcommands = append(completion.subcommands, &command{
			name: shell, usage: "Print the script for " + shell,
			action: func(context.Context, []string) error {
				name := programName
				if filepath.Base(inv.argv[0]) == "terragrunt" {
					name = "terragrunt"
				}
				_, err := fmt.Fprint(inv.console.Stdout, strings.ReplaceAll(completionScripts[shell], "NAME", name))
				return err
			},
		})
	}
	return []*command{completion, {
		name: "__complete", args: "-- WORDS", usage: "List what the last word could become", hidden: true,
		action: func(_ context.Context, words []string) error {
			found := complete(root, words)
			if len(found) == 0 {
				return exitFailed
			}
			_, err := fmt.Fprintln(inv.console.Stdout, strings.Join(found, "\n"))
			return err
		},
	}}
}

// complete lists the completions of the last word, which may be empty.
func complete(root *command, words []string) []string {
	if len(words) == 0 {
		words = []string{""}
	}
	current, before := words[len(words)-1], words[:len(words)-1]
	found := slices.DeleteFunc(candidates(root, before, current), func(candidate string) bool {
		return !strings.HasPrefix(candidate, current)
	})
	slices.Sort(found)
	return slices.Compact(found)
}

func candidates(root *command, before []string, current string) []string {
	path, others := locate(root, before)
	line := &commandLine{path: path, options: path.options()}
	if len(others) > 0 && !slices.Contains(others, "--") {
		name, _, hasText := splitFlag(others[len(others)-1])
		if o := line.find(name); o != nil && !o.isSwitch() && !hasText {
			return slices.Clone(o.value.choices)
		}
	}
	var found []string
	if strings.HasPrefix(current, "-") {
		for _, o := range line.options {
			if !o.hidden && !slices.Contains(others, "--") {
				found = append(found, dashed(o.name))
			}
		}
		return found
	}
	for _, sub := range path.last().subcommands {
		if !sub.hidden {
			found = append(found, sub.name)
		}
	}
	if path.last().args == engineArgsUsage && !slices.ContainsFunc(others, isEngineCommand) {
		found = append(found, engineCommands()...)
	}
	return found
}

package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"furrow/internal/tf/engine"
)

func unknownCommand(path commandPath, word string) error {
	if name := experimentOf(word); name != "" {
		return lacksExperiment(word, name)
	}
	var names []string
	for _, sub := range path.last().subcommands {
		names = append(names, sub.name)
	}
	if len(path) > 1 && slices.Contains(names, "run") && engine.IsCommand(word) {
		return fmt.Errorf("%s has no command %q. Use %[1]s run %[2]s", path, word)
	}
	advice := fmt.Sprintf("See %s --help", path)
	if len(path) == 1 {
		advice = fmt.Sprintf("To pass it to the engine, use %s run -- %s", programName, word)
	}
	return fmt.Errorf("%s has no command %q.%s %s", path, word, didYouMean("", word, names), advice)
}

func lacksExperiment(what, experiment string) error {
	return fmt.Errorf("%s belongs to Terragrunt's experiment %s, which furrow does not have", what, experiment)
}

func (l *commandLine) unknownFlag(arg, name string) error {
	if experiment := experimentOf(name); experiment != "" {
		return lacksExperiment("--"+name, experiment)
	}
	var names []string
	for _, o := range l.options {
		names = append(names, o.spellings()...)
	}
	advice := fmt.Sprintf("See %s --help", l.path)
	if strings.Contains(l.path.last().args, "--") && !l.path.last().forwards {
		advice = fmt.Sprintf("Flags for another program go after --: %s %s", l.path, l.path.last().args)
	}
	if strings.HasSuffix(name, "install-autocomplete") {
		advice = fmt.Sprintf("For completion in a shell, see %s completion --help", programName)
	}
	spelling, _, _ := strings.Cut(arg, "=") // its value may be a secret
	return fmt.Errorf("%s has no flag %s.%s %s", l.path, spelling, didYouMean("--", name, names), advice)
}

// didYouMean is a sentence, after a space, that names the candidate nearest to a mistyped word, if one is near.
func didYouMean(prefix, word string, candidates []string) string {
	nearest, least := "", min(3, len(word)/2+1)
	for _, candidate := range candidates {
		if distance := levenshtein.Distance(word, candidate, nil); distance < least {
			nearest, least = candidate, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %s%s?", prefix, nearest)
}

package engine

import (
	"maps"
	"slices"
)

// A Trait is something that an engine command does. Traits combine with |.
type Trait uint

// The traits.
const (
	// Applies marks the commands that change infrastructure.
	Applies Trait = 1 << iota
	// Plans marks the commands that print a plan.
	Plans
	// Evaluates marks the commands that evaluate the module against its state, and so need a complete render.
	Evaluates
	// ReadOnly marks the commands that change neither state nor the user's files, and so may be repeated.
	ReadOnly
	// EditsState marks the commands, other than those that apply, that can write state.
	EditsState
	// IgnoresCode marks the commands that work whatever the module's resources are.
	IgnoresCode
	// Installs marks the commands that are about the providers and modules that the module needs.
	Installs
	// NoBackend marks the commands that never open the backend.
	NoBackend
	// Prompts marks the commands that ask for missing values unless they get -input=false.
	Prompts
	// ForPeople marks the commands whose output is for people, unless they get -json.
	ForPeople
	// Document marks the commands that print one text, which is of no use in pieces.
	Document
	// Pipes marks the commands that users pipe into another run of the same unit, or into a pager.
	Pipes
	// OneUnit marks the commands whose arguments make sense in one unit only.
	OneUnit

	// NeedsNoValues marks the commands that work in a unit whose dependencies have no outputs yet.
	NeedsNoValues

	jsonDocument // it is a Document if it gets -json
	hasSubcommands
)

// commands says what each command of OpenTofu and Terraform does.
var commands = map[string]Trait{
	"apply":        Applies | Plans | Evaluates | Prompts | ForPeople,
	"console":      Evaluates | OneUnit,
	"destroy":      Applies | Plans | Evaluates | ForPeople,
	"env":          IgnoresCode | hasSubcommands,
	"fmt":          IgnoresCode | NoBackend,
	"force-unlock": IgnoresCode | OneUnit,
	"get":          Installs | NoBackend | NeedsNoValues,
	"graph":        ReadOnly | Document | Pipes,
	"import":       Evaluates | EditsState | ForPeople | OneUnit,
	"init":         Installs | Prompts | ForPeople | NeedsNoValues,
	"login":        IgnoresCode,
	"logout":       IgnoresCode,
	"metadata":     hasSubcommands,
	"modules":      0,
	"output":       ReadOnly | IgnoresCode | Document | Pipes,
	"plan":         Plans | Evaluates | ReadOnly | Prompts | ForPeople,
	"providers":    ReadOnly | Installs | jsonDocument | hasSubcommands | NeedsNoValues,
	"query":        0,
	"refresh":      Evaluates | EditsState | Prompts | ForPeople,
	"show":         ReadOnly | IgnoresCode | jsonDocument | Pipes | NeedsNoValues,
	"stacks":       hasSubcommands,
	"state":        EditsState | IgnoresCode | Document | Pipes | hasSubcommands,
	"taint":        EditsState | IgnoresCode | OneUnit,
	"test":         NoBackend | ForPeople,
	"untaint":      EditsState | IgnoresCode | OneUnit,
	"validate":     ReadOnly | NoBackend | ForPeople | jsonDocument | NeedsNoValues,
	"version":      ReadOnly | IgnoresCode | Document,
	"workspace":    IgnoresCode | hasSubcommands,
}

// Commands lists, in order, the commands that either engine has.
func Commands() []string { return slices.Sorted(maps.Keys(commands)) }

// IsCommand reports whether a word is one of Commands.
func IsCommand(word string) bool {
	_, known := commands[word]
	return known
}

// Traits returns what the command does with these flags. An unknown command has no traits.
func (a Args) Traits() Trait {
	traits := commands[a.Command()]
	if a.Has("-json") {
		if traits &^= ForPeople; traits&jsonDocument != 0 {
			traits |= Document
		}
	}
	if a.Command() == "show" && len(a.positional) == 0 || a.Has("-migrate-state") || a.Has("-force-copy") { // they are about the state
		traits &^= NeedsNoValues
	}
	return traits
}

// Is reports whether the command has at least one of some traits.
func (a Args) Is(traits Trait) bool { return a.Traits()&traits != 0 }

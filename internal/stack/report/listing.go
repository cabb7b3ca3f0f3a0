package report

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/stack/discover"
	"furrow/internal/tf/engine"
)

// ListingOptions say what a listing shows, and in which order.
type ListingOptions struct {
	DAG bool // dependencies first
	// As is an engine command, with any arguments. It orders the listing as a run would be, and leaves out the units
	// whose exclude block names the command. As in Terragrunt, the block's "if" plays no part before 1.2.
	As string

	Dependencies, Exclude, Include, Reading, Why bool
}

// Purpose says how much discovery has to evaluate for these options.
func (o ListingOptions) Purpose() discover.Purpose {
	if o.DAG || o.As != "" || o.Dependencies {
		return discover.Listing
	}
	return discover.Naming
}

// An entry is one unit or stack. Its JSON form is that of find --json.
type entry struct {
	Type         discover.Kind     `json:"type"`
	Path         string            `json:"path"`
	Exclude      *excludeBlock     `json:"exclude,omitempty"`
	Include      map[string]string `json:"include,omitempty"`
	Dependencies []string          `json:"dependencies,omitempty"`
	Reading      []string          `json:"reading,omitempty"`
	Why          []discover.Reason `json:"why,omitempty"`

	excluded bool     // only the graph shows it
	after    []string // the paths of its dependencies, whether shown or not
	under    []string // after, without the dependencies that close a cycle
}

// excludeBlock is an exclude block. An attribute that is not set is null.
type excludeBlock struct {
	ExcludeDependencies *bool    `json:"exclude_dependencies"`
	NoRun               *bool    `json:"no_run"`
	Actions             []string `json:"actions"`
	If                  bool     `json:"if"`
}

// A Listing is the selected components, in the order in which they are shown.
type Listing struct {
	entries []entry
	options ListingOptions
}

// NewListing evaluates what the options ask for. A unit that cannot be evaluated is listed without it, and warned of.
func NewListing(ctx context.Context, selection *discover.Selection, o ListingOptions) (Listing, error) {
	as := engine.ParseArgs(strings.Fields(o.As))
	components := selection.Selected()
	if order := selection.Graph; o.DAG || o.As != "" {
		if as.Destroys() {
			order = order.Reverse()
		}
		components = order.Order(isSelected)
	}
	entries := make([]entry, len(components))
	discover.Each(ctx, components, func(i int, c *discover.Component) {
		e := &entries[i]
		*e = entry{Type: c.Kind, Path: c.Name, after: discover.Names(c.Dependencies), under: discover.Names(selection.Graph.Dependencies(c))}
		if e.Why = selection.Why(c); o.Dependencies {
			e.Dependencies = discover.Names(c.Declared) // as in Terragrunt; the order and the graph have all of them
		}
		err := cmp.Or(e.readExclude(ctx, c.Unit, o, as.Command()), e.readFiles(ctx, selection, c, o))
		if err != nil {
			selection.Warn(ctx, c, err)
		}
	})
	return Listing{entries, o}, context.Cause(ctx)
}

func isSelected(c *discover.Component) bool { return c.Selected }

func (e *entry) readExclude(ctx context.Context, unit *config.Unit, o ListingOptions, command string) error {
	if unit == nil || !o.Exclude && command == "" {
		return nil
	}
	block, err := unit.Exclude(ctx)
	if block == nil {
		return err
	}
	e.excluded = command != "" && (&config.Exclude{If: true, Actions: block.Actions}).Applies(command) &&
		(block.If || !unit.Release(ctx).AtLeast("1.2"))
	if o.Exclude {
		e.Exclude = &excludeBlock{Actions: block.Actions, If: block.If}
		if block.IsSet("exclude_dependencies") {
			e.Exclude.ExcludeDependencies = &block.ExcludeDependencies
		}
		if block.IsSet("no_run") {
			e.Exclude.NoRun = &block.NoRun
		}
	}
	return nil
}

func (e *entry) readFiles(ctx context.Context, selection *discover.Selection, c *discover.Component, o ListingOptions) error {
	if o.Include && c.Unit != nil {
		includes, err := c.Unit.Includes(ctx)
		if err != nil {
			return err
		}
		e.Include = map[string]string{}
		for label, file := range includes {
			e.Include[label] = selection.PathName(file)
		}
	}
	if o.Reading {
		files, err := selection.Reading(ctx, c)
		for _, file := range files {
			e.Reading = append(e.Reading, selection.PathName(file))
		}
		return err
	}
	return nil
}

func (l Listing) shown() []entry {
	return slices.DeleteFunc(append([]entry{}, l.entries...), func(e entry) bool { return e.excluded })
}

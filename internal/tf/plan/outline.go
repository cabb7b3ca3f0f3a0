package plan

// Counts are the numbers of instances by action. A replacement is neither an addition nor a destruction.
type Counts struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Replace int `json:"replace"`
	Destroy int `json:"destroy"`
}

// Plus returns the sums of two counts.
func (c Counts) Plus(other Counts) Counts {
	return Counts{c.Add + other.Add, c.Change + other.Change, c.Replace + other.Replace, c.Destroy + other.Destroy}
}

func (c *Counts) count(action Action) {
	switch action {
	case Create:
		c.Add++
	case Update:
		c.Change++
	case Replace:
		c.Replace++
	case Delete:
		c.Destroy++
	}
}

// Outline is a plan in brief. It survives a round trip through JSON.
type Outline struct {
	Counts
	Changes        bool `json:"changes,omitempty"` // applying the plan would do something, if only to outputs
	ChangesOutputs bool `json:"changes_outputs,omitempty"`
}

// Outline sums the plan up.
func (p *Plan) Outline() Outline {
	outline := Outline{Changes: len(p.Changes)+len(p.Invocations) > 0 || p.ChangesOutputs, ChangesOutputs: p.ChangesOutputs}
	for _, change := range p.Changes {
		if !change.Own {
			outline.count(change.Action)
		}
	}
	return outline
}

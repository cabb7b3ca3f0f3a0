//go:build unix

package relay

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	tf "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"furrow/internal/sys/files"
)

// acme is a provider of protocol 6 that tells what happens to it. Each of its resources records who created it, and
// what it does on the way depends on its name.
type acme struct {
	tf.ProviderServer
	region    string
	described atomic.Bool
}

const acmeSource = "example.com/test/acme"

func serveAcme() {
	note("start")
	_ = tf6server.Serve(acmeSource, func() tf.ProviderServer { return &acme{} })
	note("exit")
}

// note adds a line to the log of all of acme's processes.
func note(event string) {
	if log, err := os.OpenFile(os.Getenv("ACME_LOG"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(log, event, os.Getpid())
		log.Close()
	}
}

func stringsSchema(attributes ...*tf.SchemaAttribute) *tf.Schema {
	for _, attribute := range attributes {
		attribute.Type = tftypes.String
	}
	return &tf.Schema{Block: &tf.SchemaBlock{Attributes: attributes}}
}

// providerSchema depends on the environment, as those of the official SDK do.
func providerSchema() *tf.Schema {
	fromEnv := os.Getenv("ACME_REGION") != ""
	return stringsSchema(&tf.SchemaAttribute{Name: "region", Required: !fromEnv, Optional: fromEnv})
}

func resourceSchema() *tf.Schema {
	return stringsSchema(&tf.SchemaAttribute{Name: "name", Optional: true}, &tf.SchemaAttribute{Name: "origin", Computed: true})
}

func decode(schema *tf.Schema, encoded *tf.DynamicValue, name string) (text string, null bool) {
	var attributes map[string]tftypes.Value
	value, _ := encoded.Unmarshal(schema.ValueType())
	_ = value.As(&attributes)
	if attribute, found := attributes[name]; found {
		_ = attribute.As(&text)
	}
	return text, value.IsNull()
}

func encodeResource(name string, origin tftypes.Value) *tf.DynamicValue {
	ty := resourceSchema().ValueType()
	encoded, _ := tf.NewDynamicValue(ty, tftypes.NewValue(ty, map[string]tftypes.Value{"name": tftypes.NewValue(tftypes.String, name), "origin": origin}))
	return &encoded
}

func (a *acme) GetProviderSchema(context.Context, *tf.GetProviderSchemaRequest) (*tf.GetProviderSchemaResponse, error) {
	note("schema")
	a.described.Store(true)
	resources := map[string]*tf.Schema{}
	for name := range strings.FieldsSeq("bucket database firewall gateway network repository subscription") {
		resources["acme_"+name] = resourceSchema()
	}
	return &tf.GetProviderSchemaResponse{
		Provider: providerSchema(), ResourceSchemas: resources, ActionSchemas: map[string]*tf.ActionSchema{"acme_count": {Schema: stringsSchema()}},
		ServerCapabilities: &tf.ServerCapabilities{GetProviderSchemaOptional: os.Getenv("ACME_LEGACY") == ""},
	}, nil
}

func (a *acme) GetResourceIdentitySchemas(context.Context, *tf.GetResourceIdentitySchemasRequest) (*tf.GetResourceIdentitySchemasResponse, error) {
	return &tf.GetResourceIdentitySchemasResponse{}, nil
}

func (a *acme) ValidateProviderConfig(_ context.Context, r *tf.ValidateProviderConfigRequest) (*tf.ValidateProviderConfigResponse, error) {
	if note("validate"); os.Getenv("ACME_LEGACY") != "" && !a.described.Load() {
		return nil, fmt.Errorf("a legacy provider has to be asked for its schema first")
	}
	return &tf.ValidateProviderConfigResponse{PreparedConfig: r.Config}, nil
}

func (a *acme) ConfigureProvider(_ context.Context, r *tf.ConfigureProviderRequest) (*tf.ConfigureProviderResponse, error) {
	note("configure")
	region, _ := decode(providerSchema(), r.Config, "region")
	a.region += region                        // shows a process that is configured twice
	fmt.Println(strings.Repeat("x", 200<<10)) // blocks unless somebody reads the provider's output
	return &tf.ConfigureProviderResponse{}, nil
}

func (a *acme) StopProvider(context.Context, *tf.StopProviderRequest) (*tf.StopProviderResponse, error) {
	note("stop")
	return &tf.StopProviderResponse{}, nil
}

func (a *acme) ValidateResourceConfig(context.Context, *tf.ValidateResourceConfigRequest) (*tf.ValidateResourceConfigResponse, error) {
	return &tf.ValidateResourceConfigResponse{}, nil
}

func (a *acme) UpgradeResourceState(_ context.Context, r *tf.UpgradeResourceStateRequest) (*tf.UpgradeResourceStateResponse, error) {
	value, err := r.RawState.Unmarshal(resourceSchema().ValueType())
	if err != nil {
		return nil, err
	}
	encoded, err := tf.NewDynamicValue(value.Type(), value)
	return &tf.UpgradeResourceStateResponse{UpgradedState: &encoded}, err
}

func (a *acme) ReadResource(_ context.Context, r *tf.ReadResourceRequest) (*tf.ReadResourceResponse, error) {
	return &tf.ReadResourceResponse{NewState: r.CurrentState}, nil
}

func (a *acme) ImportResourceState(_ context.Context, r *tf.ImportResourceStateRequest) (*tf.ImportResourceStateResponse, error) {
	imported := &tf.ImportedResource{TypeName: r.TypeName, State: encodeResource(r.ID, tftypes.NewValue(tftypes.String, "imported"))}
	return &tf.ImportResourceStateResponse{ImportedResources: []*tf.ImportedResource{imported}}, nil
}

func (a *acme) PlanResourceChange(_ context.Context, r *tf.PlanResourceChangeRequest) (*tf.PlanResourceChangeResponse, error) {
	name, gone := decode(resourceSchema(), r.ProposedNewState, "name")
	if _, isNew := decode(resourceSchema(), r.PriorState, "name"); isNew && !gone {
		return &tf.PlanResourceChangeResponse{PlannedState: encodeResource(name, tftypes.NewValue(tftypes.String, tftypes.UnknownValue))}, nil
	}
	return &tf.PlanResourceChangeResponse{PlannedState: r.ProposedNewState}, nil
}

func (a *acme) ApplyResourceChange(_ context.Context, r *tf.ApplyResourceChangeRequest) (*tf.ApplyResourceChangeResponse, error) {
	name, gone := decode(resourceSchema(), r.PlannedState, "name")
	switch {
	case gone:
		return &tf.ApplyResourceChangeResponse{NewState: r.PlannedState}, nil
	case name == "crash":
		panic("acme is broken")
	case name == "slow":
		note("creating")
		for start := time.Now(); !files.Exists("proceed") && time.Since(start) < time.Minute; {
			time.Sleep(10 * time.Millisecond)
		}
	}
	dir, _ := os.Getwd()
	origin := strings.Join([]string{a.region, os.Getenv("ACME_ROLE"), filepath.Base(dir), os.Getenv(variable)}, "/")
	return &tf.ApplyResourceChangeResponse{NewState: encodeResource(name, tftypes.NewValue(tftypes.String, origin))}, nil
}

func (a *acme) ValidateActionConfig(context.Context, *tf.ValidateActionConfigRequest) (*tf.ValidateActionConfigResponse, error) {
	return &tf.ValidateActionConfigResponse{}, nil
}

func (a *acme) PlanAction(context.Context, *tf.PlanActionRequest) (*tf.PlanActionResponse, error) {
	return &tf.PlanActionResponse{}, nil
}

func (a *acme) InvokeAction(context.Context, *tf.InvokeActionRequest) (*tf.InvokeActionServerStream, error) {
	return &tf.InvokeActionServerStream{Events: func(yield func(tf.InvokeActionEvent) bool) {
		_ = yield(tf.InvokeActionEvent{Type: tf.ProgressInvokeActionEventType{Message: "counted one"}}) &&
			yield(tf.InvokeActionEvent{Type: tf.ProgressInvokeActionEventType{Message: "counted two"}}) &&
			yield(tf.InvokeActionEvent{Type: tf.CompletedInvokeActionEventType{}})
	}}, nil
}

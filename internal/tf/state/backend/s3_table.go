package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const (
	lockKey      = "LockID"
	digestSuffix = "-md5"
	noSuchTable  = "ResourceNotFoundException"
)

// lockTable is the DynamoDB table in which the engines keep each state's lock and digest.
type lockTable struct {
	db   *dynamodb.Client
	name string
}

type tableItem = map[string]types.AttributeValue

func itemKey(id string) tableItem { return tableItem{lockKey: &types.AttributeValueMemberS{Value: id}} }

// textOf returns "" for an attribute that is missing or not a string.
func textOf(attribute types.AttributeValue) string {
	if text, ok := attribute.(*types.AttributeValueMemberS); ok {
		return text.Value
	}
	return ""
}

// item returns nothing if the item or the whole table is missing.
func (t *lockTable) item(ctx context.Context, id string) (tableItem, error) {
	out, err := t.db.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: itemKey(id), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return nil, unless(err, noSuchTable)
	}
	return out.Item, nil
}

func (t *lockTable) digest(ctx context.Context, id string) (string, error) {
	item, err := t.item(ctx, id+digestSuffix)
	return textOf(item["Digest"]), err
}

func (t *lockTable) setDigest(ctx context.Context, id, digest string) error {
	item := itemKey(id + digestSuffix)
	item["Digest"] = &types.AttributeValueMemberS{Value: digest}
	_, err := t.db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &t.name, Item: item})
	return err
}

func (t *lockTable) dropDigest(ctx context.Context, id string) error {
	_, err := t.db.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &t.name, Key: itemKey(id + digestSuffix)})
	return unless(err, noSuchTable)
}

// bootstrapTable creates the table if it is missing, and waits until it can be used.
func (s *s3State) bootstrapTable(ctx context.Context, policy Policy) error {
	t := s.table
	describe := &dynamodb.DescribeTableInput{TableName: &t.name}
	out, err := t.db.DescribeTable(ctx, describe)
	switch {
	case err == nil && out.Table.TableStatus != types.TableStatusCreating:
		return s.encryptTable(ctx, out.Table.SSEDescription, policy)
	case errorCode(err) == noSuchTable:
		s.client.log.Info(fmt.Sprintf("Creating the DynamoDB table %s", t.name))
		err = unless(s.createTable(ctx), "ResourceInUseException") // Another run was quicker.
	}
	if err != nil {
		return err
	}
	return dynamodb.NewTableExistsWaiter(t.db, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = s.client.pause, s.client.longestPause()
	}).Wait(ctx, describe, 5*time.Minute)
}

func (s *s3State) createTable(ctx context.Context) error {
	in := &dynamodb.CreateTableInput{
		TableName:            &s.table.name,
		BillingMode:          types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String(lockKey), AttributeType: types.ScalarAttributeTypeS}},
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String(lockKey), KeyType: types.KeyTypeHash}},
	}
	for key, value := range s.config.table("dynamodb_table_tags") {
		in.Tags = append(in.Tags, types.Tag{Key: &key, Value: &value})
	}
	if s.config.flag("enable_lock_table_ssencryption") {
		in.SSESpecification = tableEncryption()
	}
	_, err := s.table.db.CreateTable(ctx, in)
	return err
}

func tableEncryption() *types.SSESpecification {
	return &types.SSESpecification{Enabled: aws.Bool(true), SSEType: types.SSETypeKms}
}

func (s *s3State) encryptTable(ctx context.Context, current *types.SSEDescription, policy Policy) error {
	if policy.NoUpdate || !s.config.flag("enable_lock_table_ssencryption") || current != nil && current.Status != types.SSEStatusDisabled {
		return nil
	}
	s.client.log.Info(fmt.Sprintf("Encrypting the DynamoDB table %s", s.table.name))
	_, err := s.table.db.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: &s.table.name, SSESpecification: tableEncryption()})
	return err
}

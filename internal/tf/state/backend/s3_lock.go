package backend

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func (s *s3State) locks() []stateLock {
	var locks []stateLock
	if s.config.flag("use_lockfile") {
		locks = append(locks, s3LockFile{state: s, key: s.key + ".tflock"})
	}
	if s.table != nil {
		locks = append(locks, tableLock{table: s.table, id: s.lockID()})
	}
	return locks
}

// s3LockFile is a lock that is an object beside the state.
type s3LockFile struct {
	state *s3State
	key   string
}

func (l s3LockFile) write(ctx context.Context, record []byte) error {
	return l.state.putNew(ctx, l.key, record, l.state.config.table("lock_tags"))
}

func (l s3LockFile) read(ctx context.Context) ([]byte, bool, error) {
	record, _, err := l.state.get(ctx, l.key)
	if errors.Is(err, ErrNoState) {
		return nil, false, nil
	}
	return record, err == nil, err
}

// erase sets no condition, as in the engines: many services that speak S3 have none for a deletion.
func (l s3LockFile) erase(ctx context.Context, _ []byte) error {
	_, err := l.state.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &l.state.bucket, Key: &l.key})
	return err
}

// tableLock is a lock that is an item in a DynamoDB table.
type tableLock struct {
	table *lockTable
	id    string
}

// write succeeds without a table, for then no engine can lock the state and change it either.
func (l tableLock) write(ctx context.Context, record []byte) error {
	item := itemKey(l.id)
	item["Info"] = &types.AttributeValueMemberS{Value: string(record)}
	_, err := l.table.db.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &l.table.name, Item: item, ConditionExpression: aws.String("attribute_not_exists(" + lockKey + ")"),
	})
	return unless(err, noSuchTable)
}

func (l tableLock) read(ctx context.Context) ([]byte, bool, error) {
	item, err := l.table.item(ctx, l.id)
	return []byte(textOf(item["Info"])), len(item) > 0, err
}

func (l tableLock) erase(ctx context.Context, record []byte) error {
	_, err := l.table.db.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: &l.table.name, Key: itemKey(l.id), ConditionExpression: aws.String("Info = :own"),
		ExpressionAttributeValues: tableItem{":own": &types.AttributeValueMemberS{Value: string(record)}},
	})
	return unless(err, "ConditionalCheckFailedException") // It is gone, or another's.
}

// Package pb holds the records that Canvass stores and sends, generated from
// the .proto files beside it. Regenerating needs protoc and protoc-gen-go-lite
// on PATH; building does not.
package pb

//go:generate sh -c "protoc --go-lite_out=. --go-lite_opt=paths=source_relative,features=marshal+unmarshal+unmarshal_unsafe+size+clone+equal *.proto"

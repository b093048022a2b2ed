package api_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/api"
)

// Clusters hold these texts. Every later release must read them.
const (
	placementV1 = `{"version":1,"containers":{"main":["GPU-a","GPU-b"]}}`
	inventoryV1 = `{"version":1,"ready":true,"cards":[{"uuid":"GPU-a","model":"H100","memory":85899345920,"links":[0,1850]},` +
		`{"uuid":"GPU-b","model":"H100","memory":85899345920,"links":[1850,0],"fault":"reported Xid 79","wholeOnly":"is odd"}]}`
)

func TestPlacementVersion1(t *testing.T) {
	got, err := api.ParsePlacement(pairs{api.AnnotationPlacement: placementV1})
	wantError(t, err, "")
	if diff := cmp.Diff(api.Placement{"main": {"GPU-a", "GPU-b"}}, got); diff != "" || got.Encode() != placementV1 {
		t.Error(diff, got.Encode())
	}
}

func TestInventoryVersion1(t *testing.T) {
	got, err := api.ParseInventory(pairs{api.AnnotationInventory: inventoryV1})
	wantError(t, err, "")
	const link = 18*api.NVLink + api.SingleSwitch
	want := api.Inventory{Ready: true, Cards: []api.Card{
		{UUID: "GPU-a", Model: "H100", Memory: 80 << 30, Links: []api.Link{0, link}},
		{UUID: "GPU-b", Model: "H100", Memory: 80 << 30, Links: []api.Link{link, 0}, Fault: "reported Xid 79", WholeOnly: "is odd"},
	}}
	if diff := cmp.Diff(want, got); diff != "" || got.Encode() != inventoryV1 {
		t.Error(diff, got.Encode())
	}
}

func TestUnreadableInventories(t *testing.T) {
	for text, reason := range map[string]string{
		inventoryV1[:40]:                       "unexpected end",
		`{"version":2}`:                        "has version 2",
		`null`:                                 "has version 0",
		`{"version":1,"cards":[{"uuid":"a"}]}`: "an amount of memory",
		`{"version":1,"cards":[{"uuid":"a","memory":1},{"uuid":"a","memory":1}]}`: "a UUID of its own",
	} {
		_, err := api.ParseInventory(pairs{api.AnnotationInventory: text})
		wantError(t, err, reason)
	}
}

package variable

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMergeFollowsHCPsOrder(t *testing.T) {
	// The winner is first. Names run against the order, except within a rank.
	order := []AppliedSet{
		{Set: &Set{Name: "z", Priority: true, Global: true}, ByWorkspace: true},
		{Set: &Set{Name: "y1", Priority: true}, ByProject: true, ByWorkspace: true},
		{Set: &Set{Name: "y2", Priority: true}, ByProject: true},
		{Set: &Set{Name: "x", Priority: true}, ByWorkspace: true},
		{Set: &Set{Name: "w", Priority: true, OwnerID: "p"}, ByProject: true},
		{Set: &Set{Name: "v", Priority: true, OwnerID: "p"}, ByWorkspace: true},
		{Set: &Set{}}, // the workspace's own
		{Set: &Set{Name: "u", OwnerID: "p"}, ByWorkspace: true},
		{Set: &Set{Name: "t", OwnerID: "p"}, ByProject: true},
		{Set: &Set{Name: "Z"}, ByProject: true, ByWorkspace: true},
		{Set: &Set{Name: "s"}, ByWorkspace: true},
		{Set: &Set{Name: "é"}, ByWorkspace: true},
		{Set: &Set{Name: "B"}, ByProject: true},
		{Set: &Set{Name: "A", Global: true}, ByWorkspace: true},
	}
	own := List{{Key: "k", Category: Terraform}, {Key: "k", Category: Env}}
	var want []string
	var sets []AppliedSet
	for _, set := range order {
		want = append(want, set.Name)
		if set.Name != "" {
			set.Variables, sets = own[:1], append(sets, set)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		random.Shuffle(len(sets), func(i, j int) { sets[i], sets[j] = sets[j], sets[i] })
		merged := Merge(own, sets)
		if env := merged[0]; env.Category != Env || env.Overridden {
			t.Fatalf("a variable of another category has displaced %+v", env)
		}
		var got []string
		for i, v := range merged[1:] {
			got = append(got, v.Set)
			if v.Overridden != (i > 0) {
				t.Fatalf("place %d is %+v", i, v)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the order is %q, want %q", got, want)
		}
	}
}

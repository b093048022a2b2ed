package isolation

// #include "layout.h"
import "C"

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"unsafe"
)

// MaxCards is the most cards that one grant can name.
const MaxCards = C.MAX_CARDS

// Grant is what one container may use.
type Grant struct {
	Cards []CardGrant
	// ComputeLimit caps the container at this percentage of each card's time. Zero means no cap.
	ComputeLimit    int
	LatencyCritical bool
}

// CardGrant is a container's part of one card.
type CardGrant struct {
	UUID string
	// Share is the guaranteed percentage of the card's time.
	Share int
	// Memory is the hard limit in bytes.
	Memory int64
}

func (g Grant) validate() error {
	if len(g.Cards) == 0 || len(g.Cards) > MaxCards {
		return fmt.Errorf("a grant names 1 to %d cards, not %d", MaxCards, len(g.Cards))
	}
	if err := checkComputeLimit(g.ComputeLimit); err != nil {
		return err
	}
	seen := make(map[string]bool, len(g.Cards))
	for _, card := range g.Cards {
		switch {
		case card.UUID == "" || len(card.UUID) >= C.UUID_SIZE || strings.ContainsRune(card.UUID, 0):
			return fmt.Errorf("%q is not a GPU UUID", card.UUID)
		case seen[card.UUID]:
			return fmt.Errorf("card %q is named twice", card.UUID)
		case card.Share < 1 || card.Share > 100:
			return fmt.Errorf("share %d of card %q is not between 1 and 100", card.Share, card.UUID)
		case card.Memory < 1:
			return fmt.Errorf("card %q has no memory limit", card.UUID)
		}
		seen[card.UUID] = true
	}
	return nil
}

func checkComputeLimit(percent int) error {
	if percent < 0 || percent > 100 {
		return fmt.Errorf("compute limit %d is not a percentage", percent)
	}
	return nil
}

func (g Grant) encode() []byte {
	raw := C.struct_grant{
		header:        C.struct_file_header{magic: C.GRANT_MAGIC, version: C.LAYOUT_VERSION},
		nonce:         C.uint32_t(rand.Uint32()),
		card_count:    C.uint32_t(len(g.Cards)),
		compute_limit: C.uint32_t(g.ComputeLimit),
	}
	if g.LatencyCritical {
		raw.latency_critical = 1
	}
	for i, card := range g.Cards {
		copy(bytesOf(&raw.cards[i].uuid), card.UUID)
		raw.cards[i].share = C.uint64_t(card.Share)
		raw.cards[i].memory = C.uint64_t(card.Memory)
	}
	return bytesOf(&raw)
}

func decodeGrant(data []byte) (Grant, error) {
	var raw C.struct_grant
	copied := copy(bytesOf(&raw), data)
	if err := checkHeader(raw.header, C.GRANT_MAGIC); err != nil {
		return Grant{}, err
	}
	if copied < C.sizeof_struct_grant {
		return Grant{}, errCut
	}
	if raw.card_count > MaxCards {
		return Grant{}, fmt.Errorf("it names %d cards", raw.card_count)
	}
	grant := Grant{ComputeLimit: int(raw.compute_limit), LatencyCritical: raw.latency_critical != 0}
	for _, card := range raw.cards[:raw.card_count] {
		grant.Cards = append(grant.Cards, CardGrant{
			UUID:   strings.TrimRight(string(bytesOf(&card.uuid)), "\x00"),
			Share:  int(card.share),
			Memory: int64(card.memory),
		})
	}
	return grant, grant.validate()
}

var errCut = errors.New("the file is cut short")

func checkHeader(header C.struct_file_header, magic C.uint32_t) error {
	if header.magic != magic {
		return errors.New("the file is empty or in another format")
	}
	if header.version != C.LAYOUT_VERSION {
		return fmt.Errorf("the file has format version %d, and this program reads version %d", header.version, C.LAYOUT_VERSION)
	}
	return nil
}

// bytesOf views a structure of layout.h as the bytes that a file holds.
func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

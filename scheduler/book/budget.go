package book

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Budget is a PodDisruptionBudget. The API server enforces it; we keep it to choose victims that it will let go.
type Budget struct {
	Namespace, Name string
	Selector        labels.Selector
	// Allowed is how many more of its ready pods may be evicted.
	Allowed int
}

// BudgetOf trims a PodDisruptionBudget.
func BudgetOf(object *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // The API server reads a broken selector so too.
	}
	return &Budget{Namespace: object.Namespace, Name: object.Name, Selector: selector, Allowed: int(object.Status.DisruptionsAllowed)}
}

// Budgets returns the budgets that the pod's eviction would draw on.
func (b *Book) Budgets(pod *Pod) []*Budget {
	var budgets []*Budget
	for _, budget := range b.budgets[pod.Namespace] {
		if pod.Ready && budget.Selector.Matches(pod.Labels) {
			budgets = append(budgets, budget)
		}
	}
	return budgets
}

// SetBudget records what the API server reports of a budget.
func (b *Book) SetBudget(budget *Budget) {
	if b.budgets[budget.Namespace] == nil {
		b.budgets[budget.Namespace] = map[string]*Budget{}
	}
	if old := b.budgets[budget.Namespace][budget.Name]; old != nil && old.Allowed < budget.Allowed {
		b.budgetsEased = true
	}
	b.budgets[budget.Namespace][budget.Name] = budget
	b.budgetChanges++
}

// RemoveBudget records that a budget is gone.
func (b *Book) RemoveBudget(budget *Budget) {
	if delete(b.budgets[budget.Namespace], budget.Name); len(b.budgets[budget.Namespace]) == 0 {
		delete(b.budgets, budget.Namespace)
	}
	b.budgetsEased = true
	b.budgetChanges++
}

// ReplaceBudgets records that these are all the budgets there are.
func (b *Book) ReplaceBudgets(budgets []*Budget) {
	clear(b.budgets)
	for _, budget := range budgets {
		b.SetBudget(budget)
	}
	b.budgetsEased = true
	b.budgetChanges++
}

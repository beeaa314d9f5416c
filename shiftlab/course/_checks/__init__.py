"""How each assignment's tasks are tried: one module an assignment.

The truth is worked out entry by entry, straight from the definitions, so that it shares no slip with a solution.
"""

from shiftlab.course._checks import audit, dead_gradients, edge_splitting, gcn_layer, homophily, shifted_layer

ASSIGNMENTS = [
    module.ASSIGNMENT for module in (gcn_layer, dead_gradients, shifted_layer, homophily, edge_splitting, audit)
]
TASKS = {task.name: task for assignment in ASSIGNMENTS for task in assignment.tasks}

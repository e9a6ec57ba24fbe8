-- What the Lua models do with lists.

local random = math.random
local lists = {}

function lists.shuffle(list)
  for last = #list, 2, -1 do
    local drawn = random(last)
    list[last], list[drawn] = list[drawn], list[last]
  end
end

-- Removes an item, and moves the last one into its place.
function lists.discard(list, item)
  local last, at = #list, 1
  while list[at] ~= item do at = at + 1 end
  list[at] = list[last]
  list[last] = nil
end

return lists

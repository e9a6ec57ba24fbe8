-- flocking.ors in Lua. Birds are kept in square buckets at least as wide as their vision.

local lists = require "lists"
local random, floor, sqrt, discard = math.random, math.floor, math.sqrt, lists.discard

return function(settings)
  local side, vision = settings.side + 0.0, settings.vision + 0.0
  local across = floor(side / vision)
  local width = side / across

  -- A bird is listed in its own bucket and in the two beside it, so it need only look in three.
  -- `beside` has those three of a row, and `around` the three of a column in which a bird looks.
  local buckets, around, beside = {}, {}, {}
  for at = 1, across * across do buckets[at] = {} end
  for row = 0, across - 1 do
    for column = 0, across - 1 do
      local at = row * across + column + 1
      around[at], beside[at] = {}, {}
      for by = -1, 1 do
        table.insert(around[at], buckets[(row + by) % across * across + column + 1])
        table.insert(beside[at], buckets[row * across + (column + by) % across + 1])
      end
    end
  end

  local flock = {}
  for at = 1, settings.birds do
    local x, y = random() * side, random() * side
    local bucket = floor(y / width) * across + floor(x / width) + 1
    flock[at] = {x = x, y = y, vx = 2 * random() - 1, vy = 2 * random() - 1, bucket = bucket}
    for _, birds in ipairs(beside[bucket]) do table.insert(birds, flock[at]) end
  end

  -- Gives how many birds were seen in all. Unless `flying`, they only look.
  local function take_turns(flying)
    local side, width, across, half, reach = side, width, across, side / 2, vision * vision
    local beyond_edge, total = half * half, 0
    for turn = 1, #flock do
      local bird = flock[turn]
      local x, y, three, seen = bird.x, bird.y, around[bird.bucket], 0
      local cohere_x, cohere_y, match_x, match_y = 0.0, 0.0, 0.0, 0.0
      local separate_x, separate_y = 0.0, 0.0
      for place = 1, 3 do
        local birds = three[place]
        for at = 1, #birds do
          local other = birds[at]
          local dx, dy = other.x - x, other.y - y
          local squared = dx * dx + dy * dy
          if squared > beyond_edge then
            if dx > half then dx = dx - side elseif dx < -half then dx = dx + side end
            if dy > half then dy = dy - side elseif dy < -half then dy = dy + side end
            squared = dx * dx + dy * dy
          end
          if squared <= reach and other ~= bird then
            seen = seen + 1
            cohere_x, cohere_y = cohere_x + dx, cohere_y + dy
            match_x, match_y = match_x + other.vx, match_y + other.vy
            if squared < 1 then separate_x, separate_y = separate_x - dx, separate_y - dy end
          end
        end
      end
      total = total + seen
      if flying then
        if seen == 0 then seen = 1 end
        local vx = bird.vx + (0.03 * cohere_x + 0.015 * separate_x + 0.05 * match_x) / seen
        local vy = bird.vy + (0.03 * cohere_y + 0.015 * separate_y + 0.05 * match_y) / seen
        local speed = sqrt(vx * vx + vy * vy)
        vx, vy = vx / speed, vy / speed
        x, y = (x + vx) % side, (y + vy) % side
        bird.x, bird.y, bird.vx, bird.vy = x, y, vx, vy
        local bucket = floor(y / width) % across * across + floor(x / width) % across + 1
        if bucket ~= bird.bucket then
          local left, entered = beside[bird.bucket], beside[bucket]
          for place = 1, 3 do
            local birds = entered[place]
            discard(left[place], bird)
            birds[#birds + 1] = bird
          end
          bird.bucket = bucket
        end
      end
    end
    return total
  end

  local model = {}

  function model.step()
    lists.shuffle(flock)
    take_turns(true)
  end

  function model.measure() return take_turns(false) / #flock end

  return model
end

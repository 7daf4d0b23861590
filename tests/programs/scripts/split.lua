-- The same work on three lines, 1:3:4, that take turns many times between two samples.
-- Only `waves` calls sin(), so a stack that is read too late shows.
local function light(n)
  local x = 0
  for i = 1, n do x = (x + i) & 7 end
end

local function heavy(n)
  local x = 0
  for i = 1, 3 * n do x = (x + i) & 7 end
  for i = 1, 4 * n do x = (x + i) & 7 end
end

local function waves()
  for i = 1, 200 do math.sin(1e9 + i) end
end

while os.clock() < tonumber(arg[1]) do
  -- Rounds of one length could fall into step with the samples, which would then favour a line.
  local n = math.random(200, 1800)
  light(n)
  waves()
  heavy(n)
end

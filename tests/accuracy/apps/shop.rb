# SPDX-License-Identifier: BSD-2-Clause
# A route for each fault that is planted in Ruby, with a thread for each connection. Its argument is the port.
require 'socket'

CATALOGUE = Array.new(400_000) { |number| [number] }
PRICES = Mutex.new

def add_up_sales
  (1..600_000).sum { |number| number % 7 }
end

def answer(route)
  case route
  when 'sales' then add_up_sales
  when 'tidy' then GC.start
  when 'retry' then sleep 0.02
  when 'reload' then PRICES.synchronize { sleep 0.03 }
  else PRICES.synchronize { 1 }
  end
end

server = TCPServer.new('127.0.0.1', Integer(ARGV[0]))
loop do
  Thread.new(server.accept) do |client|
    while (head = client.gets("\r\n\r\n"))
      answer(head.split[1].split('/')[1])
      client.write("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n1")
    end
    client.close
  end
end

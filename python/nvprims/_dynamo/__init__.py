"""The torch.compile backend: from the graph that Dynamo captures to ATen graphs."""

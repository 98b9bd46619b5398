{-# LANGUAGE OverloadedStrings #-}
{-# LANGUAGE TypeApplications #-}

-- | Saves a seeded, split request as example.safetensors and reads it back. The server's URL is
-- the optional argument.
module Main (main) where

import Data.Foldable (for_)
import Data.Function ((&))
import Data.Int (Int64)
import System.Environment (getArgs)
import qualified Tensorwell as T

layer :: T.Request
layer = (T.request [ids, weight]) {T.requestSeed = Just 42, T.requestRng = T.Portable}
  where
    ids = T.tensor "ids" (T.randint [2, 4] 50257)
    weight =
      T.tensor "w" (T.Randn [2, 6] 0 0.02 Nothing)
        & T.withDType T.BFloat16
        & T.withSplit (T.Sections 3) 1

main :: IO ()
main = do
  arguments <- getArgs
  client <- case arguments of
    url : _ -> T.connect url
    [] -> T.newClient T.defaultConfig
  T.saveWithProgress client layer "example.safetensors" $ \(T.Progress done total) ->
    putStrLn (show done <> " of " <> show total <> " bytes")

  tensors <- T.load "example.safetensors"
  print =<< T.orThrow (T.toRows @Int64 =<< T.getTensor "ids" tensors)
  parts <- T.orThrow (T.getParts "w" tensors)
  for_ parts $ \part -> do
    floats <- T.orThrow (T.toFloats part)
    print (T.tensorName part, T.tensorShape part, floats)
